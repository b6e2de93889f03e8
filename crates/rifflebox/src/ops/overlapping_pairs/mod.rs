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
use crate::boxes::{BoxOptions, Problem, expect_one_each, expect_share, geometry_setters};
use crate::ops::forms::{forms, results};
use crate::tensor::{Expect, Length, Output, Shaped, new_results};
use crate::{DType, Device, Error, Result, TensorSpec, View, ViewMut};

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

results! {
    /// The results of [`overlapping_pairs`]: three vectors, with an element for each pair.
    pub struct Pairs {
        /// Of `i64`, never falling.
        pub rows_a,
        /// Of `i64`, rising for each row of `a`.
        pub rows_b,
        /// Of the working type.
        pub overlaps,
    }
}

forms! {
    "overlapping_pairs" (a: &View<'_>, b: &View<'_>, options: &PairOptions<'_>) {
        let groups = options.groups.each_ref().map(Option::as_ref);
        let inputs = Inputs { boxes: [a, b], groups };
        let geometry = inputs.check(&options.boxes)?;
        let search = || count(&inputs, geometry, options.boxes.threshold);
    }

    /// The entries of [`box_iou`](crate::box_iou) that are strictly above a threshold, in row-major
    /// order. Time and memory follow the number of boxes and of pairs.
    ///
    /// A bad box is an error on every device, and so are more pairs than memory holds, before any
    /// is written. On a GPU the call waits for its stream once, to learn their number.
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
    pub fn overlapping_pairs(..) -> Result<Pairs> {
        let Counted { count, write } = search()?;
        // SAFETY: the tensors have as many elements as `write` writes.
        let (pairs, ()) = unsafe { new_results(&specs(&geometry, count), a.device(), write) }?;
        Ok(Pairs::of(pairs))
    }

    /// [`overlapping_pairs`] into three vectors of one length, with the types that
    /// [`overlapping_pairs_spec`] gives. Returns how many pairs it wrote; the rest stay as they
    /// were. Too little room is an error, and then nothing is written.
    pub fn overlapping_pairs_into(.., out: &mut Pairs<ViewMut<'_>>) -> Result<usize> {
        let room = out.rows_a.layout().len();
        let out = Output::all(out.named(), &specs(&geometry, room), inputs.named())?;
        let Counted { count, write } = search()?;
        if count > room {
            return Err(Error::value(format!(
                "out has room for {room} pairs, but there are {count}"
            )));
        }
        write(out).map(|()| count)
    }

    /// The types and shapes of the results of [`overlapping_pairs`]. It counts the pairs, which
    /// takes much of the call's time, and waits for a GPU's stream.
    pub fn overlapping_pairs_spec(..) -> Result<Pairs<TensorSpec>> {
        Ok(Pairs::of(specs(&geometry, search()?.count)))
    }
}

const NAMES: [[&str; 2]; 2] = [["a", "groups_a"], ["b", "groups_b"]];

struct Inputs<'a, A> {
    boxes: [&'a A; 2],
    groups: [Option<&'a A>; 2],
}

impl<'a, A: Shaped> Inputs<'a, A> {
    fn named(&self) -> impl Iterator<Item = (&'static str, &'a A)> + Clone + use<'a, A> {
        let groups = ["groups_a", "groups_b"].into_iter().zip(self.groups.into_iter().flatten());
        ["a", "b"].into_iter().zip(self.boxes).chain(groups)
    }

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
            expect_one_each(name, groups, &self.boxes[side].shape()[..1])?;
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

fn count(inputs: &Inputs<'_, View<'_>>, geometry: Geometry, threshold: f64) -> Result<Counted> {
    let device = inputs.boxes[0].device();
    inputs.named().try_for_each(|(name, array)| array.device().expect_same(name, "a", device))?;
    // `box_iou` works some pairs of such boxes in `f64`, so they are read so, and only have to meet.
    let (screened, least) = match geometry.rounds_corners_to_f32() {
        true => (geometry.widened(), 0.0),
        false => (geometry.for_overlaps_above(threshold), geometry.round(threshold)),
    };
    let [of_a, of_b] = [0, 1].map(|side| {
        Problem::of_all(NAMES[side], inputs.boxes[side], inputs.groups[side], screened, least)
    });
    if of_a.count == 0 || of_b.count == 0 {
        return Ok(Counted { count: 0, write: Box::new(|_| Ok(())) });
    }
    let threshold = geometry.round(threshold);
    of_a.in_rows(|of_a| {
        of_b.in_rows(|of_b| {
            let sides = Sides { problems: [*of_a, *of_b], geometry, threshold };
            match device {
                Device::Cpu => cpu::count(&sides),
                #[cfg(feature = "cuda")]
                Device::Cuda(stream) => cuda::count(&sides, stream),
            }
        })
    })
}

fn too_many(count: usize) -> Error {
    Error::new(
        crate::ErrorKind::Memory,
        format!("at least {count} pairs overlap, which memory cannot hold: raise the threshold"),
    )
}
