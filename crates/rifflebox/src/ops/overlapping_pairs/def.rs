//! The description of `overlapping_pairs`.

use super::{Counted, Inputs, PairOptions, Pairs, count, overlapping_pairs_into, specs};
use crate::boxes::BoxOptions;
use crate::error::in_operator;
use crate::registry::describe::*;
use crate::registry::{Finish, Specs, Value};
use crate::tensor::Output;
use crate::{Angle, BoxFormat, Overlap, View, ViewMut};

parameters! {
    a: Boxes,
    b: Boxes,
    threshold: Number = 0.0,
    groups_a: Option<Labels> = None,
    groups_b: Option<Labels> = None,
    box_format: Option<Choice<BoxFormat>> = None,
    angle: Option<Choice<Angle>> = None,
    overlap: Choice<Overlap> = "iou",
    legacy_plus_one: Flag = false,
}

impl<'a, A: Shaped> Arguments<'a, A> {
    fn inputs(&self) -> Inputs<'a, A> {
        Inputs { boxes: [self.a, self.b], groups: [self.groups_a, self.groups_b] }
    }

    fn options(&self) -> BoxOptions {
        BoxOptions { threshold: self.threshold, ..geometry_options!(self) }
    }

    /// For a tracer, which puts a symbol in the place of the zero.
    fn uncounted_specs(&self) -> Result<[TensorSpec<A::Length>; 3]> {
        Ok(specs(&self.inputs().check(&self.options())?, 0.into()))
    }
}

fn start<'a>(values: &[Value<'a, View<'a>>]) -> Result<(Specs<usize>, Finish<'a>)> {
    let call = Arguments::read(values)?;
    let (inputs, device) = (call.inputs(), call.a.device());
    let geometry = inputs.check(&call.options())?;
    let Counted { count, write } = count(&inputs, geometry, call.threshold)?;
    let finish = move |out: &mut [Option<ViewMut<'_>>]| {
        in_operator("overlapping_pairs", || {
            let [rows_a, rows_b, overlaps] = all(out)?;
            let out = [("out[0]", rows_a), ("out[1]", rows_b), ("out[2]", overlaps)];
            out.iter().try_for_each(|(name, out)| out.device().expect_same(name, "a", device))?;
            write(Output::all(out, &specs(&geometry, count), inputs.named())?).map(|()| count)
        })
    };
    Ok((specs(&geometry, count).list(), Box::new(finish)))
}

pub(in crate::ops) static OVERLAPPING_PAIRS: Operator = Operator {
    results: Results::Named(Pairs::NAMES),
    counted_results: 3,
    counts_in_specs: true,
    has_one_dtype: true,
    specs: |values| Ok(start(values)?.0),
    start: Some(start),
    ..operator!("overlapping_pairs", Boxes, |call, out|
        specs: call.uncounted_specs(),
        run: {
            let mut out = Pairs::of(all(out)?.map(ViewMut::reborrow));
            let groups = [call.groups_a.cloned(), call.groups_b.cloned()];
            let options = PairOptions { boxes: call.options(), groups };
            overlapping_pairs_into(call.a, call.b, &options, &mut out)
        },
    )
};
