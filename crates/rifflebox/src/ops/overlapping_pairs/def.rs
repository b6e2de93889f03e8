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

impl<A: Shaped> Arguments<'_, A> {
    fn box_options(&self) -> BoxOptions {
        BoxOptions { threshold: self.threshold, ..geometry_options!(self) }
    }

    /// For a tracer, which puts a symbol in the place of the zero.
    fn uncounted_specs(&self) -> Result<[TensorSpec<A::Length>; 3]> {
        let inputs = Inputs { boxes: [self.a, self.b], groups: [self.groups_a, self.groups_b] };
        Ok(specs(&inputs.check(&self.box_options())?, 0.into()))
    }
}

impl<'a> Arguments<'a, View<'a>> {
    fn options(&self) -> PairOptions<'a> {
        let groups = [self.groups_a.cloned(), self.groups_b.cloned()];
        PairOptions { boxes: self.box_options(), groups }
    }
}

fn start<'a>(values: &[Value<'a, View<'a>>]) -> Result<(Specs<usize>, Finish<'a>)> {
    let call = Arguments::read(values)?;
    let (specs, Counted { count, write }) = count(call.a, call.b, &call.options())?;
    let (listed, device) = (specs.clone().list(), call.a.device().clone());
    let groups = [("groups_a", call.groups_a), ("groups_b", call.groups_b)];
    let groups = groups.into_iter().filter_map(|(name, groups)| Some((name, groups?)));
    let inputs = [("a", call.a), ("b", call.b)].into_iter().chain(groups);
    let finish = move |out: &mut [Option<ViewMut<'_>>]| {
        in_operator("overlapping_pairs", || {
            let [rows_a, rows_b, overlaps] = all(out)?;
            let out = [("out[0]", rows_a), ("out[1]", rows_b), ("out[2]", overlaps)];
            out.iter().try_for_each(|(name, out)| out.device().expect_same(name, "a", &device))?;
            write(Output::all(out, &specs, inputs)?).map(|()| count)
        })
    };
    Ok((listed, Box::new(finish)))
}

pub(in crate::ops) static OVERLAPPING_PAIRS: Operator = Operator {
    results: Results::Named(&["rows_a", "rows_b", "overlaps"]),
    counted_results: 3,
    counts_in_specs: true,
    has_one_dtype: true,
    specs: |values| Ok(start(values)?.0),
    start: Some(start),
    ..operator!("overlapping_pairs", Boxes, |call, out|
        specs: call.uncounted_specs(),
        run: {
            let [rows_a, rows_b, overlaps] = all(out)?.map(ViewMut::reborrow);
            let mut out = Pairs { rows_a, rows_b, overlaps };
            overlapping_pairs_into(call.a, call.b, &call.options(), &mut out)
        },
    )
};
