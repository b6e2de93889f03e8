//! The descriptions of `instance_masks` and `instance_crops`.

use super::crops::measured_specs;
use super::problem::{Inputs, Problem};
use super::{Crops, MaskOptions, instance_crops_into, instance_masks_into};
use crate::registry::describe::*;
use crate::{Error, ViewMut};

parameters! {
    prototypes: Numbers,
    weights: Numbers,
    boxes: Boxes,
    size: Sizes,
    region: Option<Reals> = None,
    threshold: Number = 0.0,
}

impl<'a, A: Shaped> Arguments<'a, A> {
    fn inputs(&self) -> Inputs<'a, A> {
        Inputs { prototypes: self.prototypes, weights: self.weights, boxes: self.boxes }
    }

    fn size(&self) -> Result<[A::Length; 2]> {
        let size = self.size;
        let wrong = |_| Error::value(format!("size is {size:?}, but must be (height, width)"));
        size.try_into().map_err(wrong)
    }

    fn options(&self) -> Result<MaskOptions> {
        let corners = |region: &[f64]| {
            let wrong =
                |_| Error::value(format!("region is {region:?}, but must be (x1, y1, x2, y2)"));
            region.try_into().map_err(wrong)
        };
        Ok(MaskOptions { region: self.region.map(corners).transpose()?, threshold: self.threshold })
    }

    fn masks_spec(&self) -> Result<TensorSpec<A::Length>> {
        self.inputs().check(self.size()?, &self.options()?)?;
        Ok(self.inputs().masks_spec(self.size()?))
    }

    /// For a tracer, which puts a symbol in the place of the zero.
    fn unmeasured_crops_specs(&self) -> Result<[TensorSpec<A::Length>; 3]> {
        self.inputs().check(self.size()?, &self.options()?)?;
        self.inputs().crops_specs(0.into())
    }
}

pub(in crate::ops) static INSTANCE_MASKS: Operator = operator!("instance_masks", Boxes, |call, out|
    specs: call.masks_spec(),
    run: {
        let (size, options) = (call.size()?, call.options()?);
        instance_masks_into(call.prototypes, call.weights, call.boxes, size, &options, one(out)?)
    },
);

pub(in crate::ops) static INSTANCE_CROPS: Operator = Operator {
    results: Results::Named(Crops::NAMES),
    counted_results: 1,
    counts_in_specs: true,
    specs: |values| {
        let call = Arguments::read(values)?;
        measured_specs(&Problem::checked(call.inputs(), call.size()?, &call.options()?)?)
            .map(IntoSpecs::list)
    },
    ..operator!("instance_crops", Boxes, |call, out|
        specs: call.unmeasured_crops_specs(),
        run: {
            let (size, options) = (call.size()?, call.options()?);
            let mut out = Crops::of(all(out)?.map(ViewMut::reborrow));
            instance_crops_into(call.prototypes, call.weights, call.boxes, size, &options, &mut out)
                .map(|()| out.pixels.layout().len())
        },
    )
};
