//! The pairs of boxes that overlap: the contract and its checks.
//!
//! The boxes of `b` go into the tree, which the boxes of `a` search. The pairs are counted first, and
//! written once there is room for all.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
pub(super) mod def;
#[cfg(test)]
mod tests;

use crate::boxes::geometry::Geometry;
use crate::boxes::{BoxOptions, Problem, expect_share, geometry_setters};
use crate::error::in_operator;
use crate::tensor::{Expect, Length, Output, Shaped, can_match, new_results};
use crate::{DType, Device, Error, Result, Tensor, TensorSpec, View, ViewMut};

/// The options of [`overlapping_pairs`]. The default finds all pairs that overlap at all.
#[derive(Clone, Debug)]
#[must_use]
pub struct PairOptions<'a> {
    boxes: BoxOptions,
    groups: [Option<View<'a>>; 2],
}

impl<'a> PairOptions<'a> {
    /// Finds overlaps that are strictly above `threshold`, which must be in [0, 1] and is rounded to
    /// the working type.
    pub fn new(threshold: f64) -> Self {
        Self { boxes: BoxOptions { threshold, ..BoxOptions::default() }, groups: [None, None] }
    }

    geometry_setters!();

    /// An integer, a whole float or a bool for each box of `a` and of `b`, such as its class or its
    /// image. Only boxes of one group make a pair.
    pub fn groups(mut self, of_a: &View<'a>, of_b: &View<'a>) -> Self {
        self.groups = [Some(of_a.clone()), Some(of_b.clone())];
        self
    }
}

impl Default for PairOptions<'_> {
    fn default() -> Self {
        Self::new(0.0)
    }
}

/// The results of [`overlapping_pairs`]: three vectors, with an element for each pair.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pairs<T = Tensor> {
    /// Of `i64`, never falling.
    pub rows_a: T,
    /// Of `i64`, rising for each row of `a`.
    pub rows_b: T,
    /// Of the working type.
    pub overlaps: T,
}

impl<T> Pairs<T> {
    /// Gathers the outputs for [`overlapping_pairs_into`], in the order of the fields.
    pub fn new(rows_a: T, rows_b: T, overlaps: T) -> Self {
        Self { rows_a, rows_b, overlaps }
    }
}

/// The entries of [`box_iou`](crate::box_iou) that are strictly above a threshold, in row-major
/// order. Time and memory follow the number of boxes and of pairs.
///
/// A bad box is an error on every device, and so are more pairs than memory holds, before any is
/// written. On a GPU the call waits for its stream once, to learn their number.
///
/// ```
/// use rifflebox::{PairOptions, View, overlapping_pairs};
///
/// let a = View::new(&[50.0f32, 50.0, 60.0, 60.0, 0.0, 0.0, 10.0, 10.0], &[2, 4])?;
/// let b = View::new(&[0.0f32, 0.0, 10.0, 5.0, 20.0, 20.0, 30.0, 30.0], &[2, 4])?;
/// let pairs = overlapping_pairs(&a, &b, &PairOptions::default())?;
/// assert_eq!(pairs.rows_a.as_slice::<i64>()?, [1]);
/// assert_eq!(pairs.rows_b.as_slice::<i64>()?, [0]);
/// assert_eq!(pairs.overlaps.as_slice::<f32>()?, [0.5]);
/// # Ok::<(), rifflebox::Error>(())
/// ```
pub fn overlapping_pairs(a: &View<'_>, b: &View<'_>, options: &PairOptions<'_>) -> Result<Pairs> {
    in_operator("overlapping_pairs", || {
        let (specs, Counted { write, .. }) = count(a, b, options)?;
        // SAFETY: the tensors have as many elements as `write` writes.
        let ([rows_a, rows_b, overlaps], ()) = unsafe { new_results(&specs, a.device(), write) }?;
        Ok(Pairs { rows_a, rows_b, overlaps })
    })
}

/// [`overlapping_pairs`] into three vectors of one length, with the types that
/// [`overlapping_pairs_spec`] gives. Returns how many pairs it wrote; the rest stay as they were. Too
/// little room is an error, and then nothing is written.
pub fn overlapping_pairs_into(
    a: &View<'_>,
    b: &View<'_>,
    options: &PairOptions<'_>,
    out: &mut Pairs<ViewMut<'_>>,
) -> Result<usize> {
    in_operator("overlapping_pairs", || {
        let geometry = options.inputs(a, b).check(&options.boxes)?;
        let room = out.rows_a.layout().len();
        let groups = ["groups_a", "groups_b"].into_iter().zip(&options.groups);
        let groups = groups.filter_map(|(name, groups)| Some((name, groups.as_ref()?)));
        let inputs = [("a", a), ("b", b)].into_iter().chain(groups);
        let Pairs { rows_a, rows_b, overlaps } = out;
        let out = [("out.rows_a", rows_a), ("out.rows_b", rows_b), ("out.overlaps", overlaps)];
        let out = Output::all(out, &specs(&geometry, room), inputs)?;
        let (_, Counted { count, write }) = count(a, b, options)?;
        if count > room {
            return Err(Error::value(format!(
                "out has room for {room} pairs, but there are {count}"
            )));
        }
        write(out).map(|()| count)
    })
}

/// The types and shapes of the results of [`overlapping_pairs`]. It counts the pairs, which takes
/// much of the call's time, and waits for a GPU's stream.
pub fn overlapping_pairs_spec(
    a: &View<'_>,
    b: &View<'_>,
    options: &PairOptions<'_>,
) -> Result<Pairs<TensorSpec>> {
    let ([rows_a, rows_b, overlaps], _) =
        in_operator("overlapping_pairs", || count(a, b, options))?;
    Ok(Pairs { rows_a, rows_b, overlaps })
}

const NAMES: [[&str; 2]; 2] = [["a", "groups_a"], ["b", "groups_b"]];

struct Inputs<'a, A> {
    boxes: [&'a A; 2],
    groups: [Option<&'a A>; 2],
}

impl PairOptions<'_> {
    fn inputs<'a>(&'a self, a: &'a View<'a>, b: &'a View<'a>) -> Inputs<'a, View<'a>> {
        Inputs { boxes: [a, b], groups: self.groups.each_ref().map(Option::as_ref) }
    }
}

impl<A: Shaped> Inputs<'_, A> {
    fn check(&self, options: &BoxOptions) -> Result<Geometry> {
        let geometry = Geometry::of_both(self.boxes[0], self.boxes[1], options)?;
        expect_share("threshold", options.threshold)?;
        for (side, [_, name]) in NAMES.into_iter().enumerate() {
            let Some(groups) = self.groups[side] else { continue };
            if self.groups[1 - side].is_none() {
                let other = NAMES[1 - side][1];
                return Err(Error::value(format!("{name} is given, but {other} is not")));
            }
            groups.expect_ordered(name)?;
            let (shape, needed) = (groups.shape(), &self.boxes[side].shape()[..1]);
            if !can_match(shape, needed) {
                return Err(Error::value(format!(
                    "{name} has shape {shape:?}, but must be {needed:?}: one for each box"
                )));
            }
        }
        Ok(geometry)
    }
}

fn specs<L: Length>(geometry: &Geometry, count: L) -> [TensorSpec<L>; 3] {
    [DType::I64, DType::I64, geometry.working_type].map(|dtype| TensorSpec::new(dtype, &[count]))
}

/// A call whose shapes, types, devices and options are known to be right.
struct Sides<'a> {
    /// `a` and `b`, as they are read and screened.
    problems: [Problem<'a>; 2],
    /// As it is given.
    geometry: Geometry,
    /// Rounded to the working type.
    threshold: f64,
}

/// Fills vectors of the results' types, which must have room for all pairs.
type Write = Box<dyn FnOnce([Output<'_>; 3]) -> Result<()> + Send>;

/// A search that has counted its pairs.
struct Counted {
    count: usize,
    write: Write,
}

fn count<'a>(
    a: &'a View<'a>,
    b: &'a View<'a>,
    options: &'a PairOptions<'a>,
) -> Result<([TensorSpec; 3], Counted)> {
    let inputs = options.inputs(a, b);
    let geometry = inputs.check(&options.boxes)?;
    let threshold = geometry.round(options.boxes.threshold);
    // `box_iou` works some pairs of such boxes in `f64`, so they are read so, and only have to meet.
    let (screened, least) = match geometry.rounds_corners_to_f32() {
        true => (Geometry { working_type: DType::F64, ..geometry }, 0.0),
        false => (geometry.for_overlaps_above(options.boxes.threshold), threshold),
    };
    let [of_a, of_b] = [0, 1].map(|side| {
        Problem::of_all(NAMES[side], inputs.boxes[side], inputs.groups[side], screened, least)
    });
    b.device().expect_same("b", "a", a.device())?;
    for (groups, [_, name]) in inputs.groups.into_iter().flatten().zip(NAMES) {
        groups.device().expect_same(name, "a", a.device())?;
    }
    if of_a.count == 0 || of_b.count == 0 {
        return Ok((specs(&geometry, 0), Counted { count: 0, write: Box::new(|_| Ok(())) }));
    }
    let counted = of_a.in_rows(|of_a| {
        of_b.in_rows(|of_b| {
            let sides = Sides { problems: [*of_a, *of_b], geometry, threshold };
            match a.device() {
                Device::Cpu => cpu::count(&sides),
                #[cfg(feature = "cuda")]
                Device::Cuda(stream) => cuda::count(&sides, stream),
            }
        })
    })?;
    Ok((specs(&geometry, counted.count), counted))
}

fn too_many(count: usize) -> Error {
    Error::new(
        crate::ErrorKind::Memory,
        format!("at least {count} pairs overlap, which memory cannot hold: raise the threshold"),
    )
}
