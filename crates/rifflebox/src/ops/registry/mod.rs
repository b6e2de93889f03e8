//! Every operator as data, for the front ends of other languages. It may change in any release.
//!
//! A front end knows no operator by name. It lists a [`Value`] for each of an operator's
//! [`Parameter`]s, asks for the [specs](Operator::specs) of the results, finds room for them, and
//! [runs](Operator::run) the operator. Each description is in its operator's `def.rs`.

pub(super) mod describe;
mod name;
mod parameter;
#[cfg(test)]
mod tests;

pub use name::Name;
pub use parameter::{Contents, Kind, Literal, Parameter, Value};
use smallvec::SmallVec;

pub use crate::cpu::{advise_huge_pages, with_team};
use crate::error::in_operator;
pub use crate::tensor::{Length, Shaped, Symbols, Traced};
use crate::{Result, TensorSpec, View, ViewMut};

/// Every operator.
pub static OPERATORS: &[&Operator] = &[
    &super::box_iou::def::BOX_IOU,
    &super::box_iou::backward::def::BOX_IOU_BACKWARD,
    &super::concat::def::CONCAT,
    &super::detect::def::DETECT,
    &super::instance_masks::def::INSTANCE_CROPS,
    &super::instance_masks::def::INSTANCE_MASKS,
    &super::invert_permutation::def::INVERT_PERMUTATION,
    &super::merge_boxes::def::MERGE_BOXES,
    &super::min::def::ARGMAX,
    &super::min::def::ARGMIN,
    &super::min::def::MAX,
    &super::min::def::MIN,
    &super::minimum::def::MAXIMUM,
    &super::minimum::def::MINIMUM,
    &super::minimum_backward::def::MAXIMUM_BACKWARD,
    &super::minimum_backward::def::MINIMUM_BACKWARD,
    &super::nms::def::NMS,
    &super::nms_padded::def::NMS_PADDED,
    &super::overlapping_pairs::def::OVERLAPPING_PAIRS,
    &super::select_backward::def::SELECT_BACKWARD,
    &super::soft_nms::def::SOFT_NMS,
    &super::split::def::SPLIT,
    &super::take::def::TAKE,
    &super::take_backward::def::TAKE_BACKWARD,
    &super::topk::def::TOPK,
    &super::transpose::def::TRANSPOSE,
];

/// The operator that users call `name`.
pub fn find(name: &str) -> Option<&'static Operator> {
    OPERATORS.iter().copied().find(|operator| operator.name == name)
}

/// The type and shape of each result of a call.
pub type Specs<L> = SmallVec<[TensorSpec<L>; 2]>;

/// An array of a traced program.
pub type TracedArray<'t> = TensorSpec<Traced<'t>>;

/// The description of one operator.
#[derive(Debug)]
pub struct Operator {
    /// As users call it.
    pub name: &'static str,
    /// What kind of work it does.
    pub family: Family,
    /// Its inputs and options. Saved programs hold them in this order, so a new one goes last, has
    /// a default, and is [marked](Parameter::is_added).
    pub parameters: &'static [Parameter],
    /// What it gives.
    pub results: Results,
    /// How many of the results, from the first, have a number of rows that depends on the values.
    /// Their specs give the most, and [`Self::run`] the number.
    pub counted_results: usize,
    /// Whether room for the most would be too much, so that [`Self::specs`] reads the values and
    /// gives the exact number. It may then wait for a GPU, and [`Self::run`] does not.
    pub counts_in_specs: bool,
    /// Whether a result may be left out.
    pub may_skip_results: bool,
    /// Whether the result may be written exactly over an input.
    pub may_overwrite_input: bool,
    /// Whether its operands must have one dtype, which lists then take. Labels come last, and keep theirs.
    pub has_one_dtype: bool,
    /// Whether boxes, and the values beside them, have a leading axis for images.
    pub takes_batch: bool,
    pub(super) specs: for<'a> fn(&[Value<'a, View<'a>>]) -> Result<Specs<usize>>,
    pub(super) traced_specs:
        for<'a, 't> fn(&[Value<'a, TracedArray<'t>>]) -> Result<Specs<Traced<'t>>>,
    pub(super) run: Run,
    pub(super) start: Option<Start>,
}

type Start = for<'a> fn(&[Value<'a, View<'a>>]) -> Result<(Specs<usize>, Finish<'a>)>;

/// What is left of a call after [`Operator::start`]. It stands for [`Operator::run`], and may
/// read the inputs again, so it keeps them borrowed.
pub type Finish<'a> = Box<dyn FnOnce(&mut [Option<ViewMut<'_>>]) -> Result<usize> + Send + 'a>;

type Run = for<'a> fn(&[Value<'a, View<'a>>], &mut [Option<ViewMut<'_>>]) -> Result<usize>;

/// What kind of work an operator does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// Its results have the very type of its first input, down to the byte order.
    Rearranging,
    /// It compares values.
    Selecting,
    /// Its time does not follow the size of its arrays.
    Boxes,
}

/// How many results an operator has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Results {
    /// A single array.
    One,
    /// An array for each of these names.
    Named(&'static [&'static str]),
    /// As many arrays as the arguments say.
    List,
}

impl Operator {
    /// The shape rule. It makes every check that needs neither values nor devices.
    #[inline]
    pub fn specs<'a>(&self, values: &[Value<'a, View<'a>>]) -> Result<Specs<usize>> {
        in_operator(self.name, || (self.specs)(values))
    }

    /// [`Self::specs`], and if those took work that [`Self::run`] would repeat, the rest of the call.
    pub fn start<'a>(
        &self,
        values: &[Value<'a, View<'a>>],
    ) -> Result<(Specs<usize>, Option<Finish<'a>>)> {
        match self.start {
            Some(start) => {
                in_operator(self.name, || start(values)).map(|(specs, rest)| (specs, Some(rest)))
            }
            None => Ok((self.specs(values)?, None)),
        }
    }

    /// The same rule, for a tracer.
    pub fn traced_specs<'t>(
        &self,
        values: &[Value<'_, TracedArray<'t>>],
    ) -> Result<Specs<Traced<'t>>> {
        in_operator(self.name, || (self.traced_specs)(values))
    }

    /// Fills `out`, which has an item for each of the [`Self::specs`], and returns the rows of the
    /// [counted results](Self::counted_results).
    #[inline]
    pub fn run<'a>(
        &self,
        values: &[Value<'a, View<'a>>],
        out: &mut [Option<ViewMut<'_>>],
    ) -> Result<usize> {
        (self.run)(values, out)
    }

    /// The position of a parameter.
    pub fn find(&self, name: &str) -> Option<usize> {
        self.parameters.iter().position(|parameter| parameter.name == name)
    }
}
