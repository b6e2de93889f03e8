//! The checks and the shape rules of both operators.

use super::MaskOptions;
use super::sampling::{MAX_SIDE, Sampling};
use crate::boxes::geometry::MAX_BOXES;
use crate::tensor::{Expect, Length, Shaped};
use crate::{DType, Device, Error, Result, TensorSpec, View};

const MAX_PROTOTYPES: usize = i32::MAX as usize;

pub(super) struct Inputs<'a, A> {
    pub(super) prototypes: &'a A,
    pub(super) weights: &'a A,
    pub(super) boxes: &'a A,
}

impl<'a, A: Shaped> Inputs<'a, A> {
    pub(super) fn named(&self) -> [(&'static str, &'a A); 3] {
        [("prototypes", self.prototypes), ("weights", self.weights), ("boxes", self.boxes)]
    }

    /// Everything that needs neither values nor devices.
    pub(super) fn check(&self, size: [A::Length; 2], options: &MaskOptions) -> Result<()> {
        self.check_shapes()?;
        self.named().into_iter().try_for_each(|(name, array)| array.expect_numbers(name))?;
        Error::expect_within("size[0]", size[0], MAX_SIDE)?;
        Error::expect_within("size[1]", size[1], MAX_SIDE)?;
        check_options(options)?;
        options.region.map_or(Ok(()), |region| self.check_reach(region))
    }

    /// A region far beyond the prototypes was surely given in pixels.
    fn check_reach(&self, region @ [x1, y1, x2, y2]: [f64; 4]) -> Result<()> {
        let shape = self.prototypes.shape();
        let is_near = |low: f64, high: f64, side: A::Length| {
            side.known().is_none_or(|side| -(side as f64) <= low && high <= 2.0 * side as f64)
        };
        if is_near(x1, x2, shape[2]) && is_near(y1, y2, shape[1]) {
            return Ok(());
        }
        Err(Error::value(format!(
            "region is {region:?}, far beyond prototypes of shape {shape:?}: give it in their \
             cells, not in pixels"
        )))
    }

    fn check_shapes(&self) -> Result<()> {
        let [prototypes, weights, boxes] = self.named().map(|(_, array)| array.shape());
        let wrong = |name: &str, shape: &[A::Length], rule: std::fmt::Arguments<'_>| {
            Err(Error::value(format!("{name} has shape {shape:?}, but {rule}")))
        };
        let &[channels, height, width] = prototypes else {
            return wrong("prototypes", prototypes, format_args!("must be [K, h, w]"));
        };
        let mut sides = [height, width].into_iter().filter_map(Length::known);
        if sides.any(|side| !(1..=MAX_SIDE).contains(&side)) {
            let rule = format_args!("its height and width must be from 1 to {MAX_SIDE}");
            return wrong("prototypes", prototypes, rule);
        }
        Error::expect_within("the number of prototypes", channels, MAX_PROTOTYPES)?;
        let count = match *boxes {
            [count, columns] if columns.can_equal(4.into()) => count,
            _ => return wrong("boxes", boxes, format_args!("must be [N, 4]")),
        };
        Error::expect_within("the number of boxes", count, MAX_BOXES)?;
        match *weights {
            [rows, columns] if rows.can_equal(count) && columns.can_equal(channels) => Ok(()),
            // An empty list cannot show its columns.
            [rows] if rows.known() == Some(0) && count.known() == Some(0) => Ok(()),
            _ => {
                let rule = format_args!(
                    "must be [{count}, {channels}]: a row for each box, and a column for each \
                     prototype"
                );
                wrong("weights", weights, rule)
            }
        }
    }

    /// The inputs must have passed their check, as for [`Self::crops_specs`].
    pub(super) fn masks_spec(&self, [height, width]: [A::Length; 2]) -> TensorSpec<A::Length> {
        TensorSpec::new(DType::Bool, &[self.boxes.shape()[0], height, width])
    }

    pub(super) fn crops_specs(&self, pixels: A::Length) -> Result<[TensorSpec<A::Length>; 3]> {
        let count = self.boxes.shape()[0];
        let too_many = || Error::value(format!("there are too many boxes: {count}"));
        let offsets = count.plus(1.into()).ok_or_else(too_many)?;
        Ok([
            TensorSpec::new(DType::Bool, &[pixels]),
            TensorSpec::new(DType::I64, &[count, 4.into()]),
            TensorSpec::new(DType::I64, &[offsets]),
        ])
    }
}

fn check_options(options: &MaskOptions) -> Result<()> {
    if options.threshold.is_nan() {
        return Err(Error::value("threshold is NaN, but must be a number"));
    }
    let spans = |low: f64, high: f64| low < high && (high - low).is_finite();
    match options.region {
        Some(region @ [x1, y1, x2, y2]) if !(spans(x1, x2) && spans(y1, y2)) => Err(Error::value(
            format!("region is {region:?}, but must be finite, with x1 < x2 and y1 < y2"),
        )),
        _ => Ok(()),
    }
}

/// A call whose shapes, types, devices and options are known to be right.
pub(super) struct Problem<'a> {
    pub(super) inputs: Inputs<'a, View<'a>>,
    pub(super) count: usize,
    pub(super) channels: usize,
    pub(super) across: Sampling,
    pub(super) down: Sampling,
    pub(super) threshold: f32,
}

impl<'a> Problem<'a> {
    pub(super) fn checked(
        inputs: Inputs<'a, View<'a>>,
        size: [usize; 2],
        options: &MaskOptions,
    ) -> Result<Self> {
        inputs.check(size, options)?;
        for (name, input) in inputs.named() {
            input.device().expect_same(name, "prototypes", inputs.prototypes.device())?;
        }
        let [channels, height, width] = [0, 1, 2].map(|axis| inputs.prototypes.shape()[axis]);
        let [x1, y1, x2, y2] = options.region.unwrap_or([0.0, 0.0, width as f64, height as f64]);
        Ok(Self {
            count: inputs.boxes.shape()[0],
            inputs,
            channels,
            across: Sampling::new(x1..x2, width, size[1]),
            down: Sampling::new(y1..y2, height, size[0]),
            threshold: options.threshold as f32,
        })
    }

    pub(super) fn device(&self) -> &'a Device {
        self.inputs.prototypes.device()
    }
}
