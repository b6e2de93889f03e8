//! The scratch memory and the launches of `minimum_backward` and `maximum_backward` on a GPU.

use super::Ties;
use super::plan::{GRAD, GRADIENTS, Pass, Sum};
use crate::Result;
use crate::cuda::{
    DeviceBuffer, DevicePointer, Divisor, Stream, TypedProgram, VECTOR, Walk, source, twin,
    typed_program,
};
use crate::primitives::copy::cuda::staging::SECTOR;
use crate::primitives::order::Extreme;
use crate::primitives::packs::{
    Arrays, ELEMENTS_PER_THREAD, HEADERS, Job, Operand, THREADS, VECTORS_PER_THREAD,
};
use crate::tensor::{Axes, Axis, volume};

/// A block adds up 2^11 terms.
const TILE_BITS: u32 = 11;
/// Where sums lie side by side, a tile has at least 2^6 of them.
const LEAST_SUM_BITS: u32 = 6;

static PROGRAM: TypedProgram = typed_program! {
    main: source!("kernels.cu"),
    headers: &[HEADERS, &[source!("rule.cuh"), source!("sums.cuh")]],
    constants: [THREADS, VECTORS_PER_THREAD, ELEMENTS_PER_THREAD, TILE_BITS],
    twins: &[twin::<Job<5, Rule>>("Job"), twin::<SumJob>("SumJob")],
};

kernel_struct! {
    /// `Rule` of the kernels.
    #[derive(Clone, Copy)]
    struct Rule {
        is_largest: bool,
        accumulates: bool,
        tie_shares: [f32; 2],
    }
}

kernel_struct! {
    struct SumJob {
        operands: [Operand; 5],
        rule: Rule,
        terms_are_inner: bool,
        term_bits: u32,
        sums: u64,
        terms: u64,
        parts: u64,
        inner_tiles: Divisor,
        partials: DevicePointer,
        next_partials: DevicePointer,
        by_sum: Walk<5>,
        by_term: Walk<5>,
    }
}

/// # Safety
///
/// On the stream's GPU, the inputs must be readable, and the gradients writable.
pub(super) unsafe fn write_gradients(pass: &Pass, stream: &Stream) -> Result<()> {
    let &Pass { inputs: [grad, a, b], gradients: [of_a, of_b], rule, .. } = pass;
    let arrays =
        Arrays { data: [grad, a, b, of_a, of_b], inputs: GRADIENTS, size: rule.dtype.size() };
    let shares = Rule {
        is_largest: rule.extreme == Extreme::Largest,
        accumulates: rule.accumulate,
        tie_shares: if rule.ties == Ties::Split { [0.5, 0.5] } else { [0.0, 1.0] },
    };
    // SAFETY: the kernels take this rule, and the caller vouches for the memory.
    unsafe {
        match &pass.sum {
            None => arrays.visit(&pass.kept, PROGRAM.of(rule.dtype), shares, &stream.queue()?),
            Some(summed) => sum(pass, summed, arrays, shares, stream),
        }
    }
}

/// # Safety
///
/// As for [`write_gradients`].
unsafe fn sum(
    pass: &Pass,
    summed: &Sum,
    arrays: Arrays<5>,
    mut rule: Rule,
    stream: &Stream,
) -> Result<()> {
    // The kernels sum for the first operand, whose gradient needs no vectors.
    let order = if summed.operand == 0 { [0, 1, 2, 3, 4] } else { [0, 2, 1, 4, 3] };
    let arrays = Arrays { data: order.map(|n| arrays.data[n]), inputs: GRADIENTS + 1, ..arrays };
    rule.tie_shares.rotate_left(summed.operand);
    let reordered = |axes: &Axes<5>| Axes::from_iter(axes.iter().map(|axis| axis.of(order)));
    let (kept, by_term) = (reordered(&pass.kept), reordered(&summed.terms));

    let distance = |axes: &Axes<5>| {
        let in_whole_arrays = |axis: &Axis<5>| [GRAD, 2, 4].map(|n| axis.steps[n].unsigned_abs());
        let longest = axes.last().and_then(|axis| in_whole_arrays(axis).into_iter().max());
        longest.filter(|&step| step > 0).unwrap_or(usize::MAX)
    };
    // Terms that come in runs shorter than a sector share it with the next sums'.
    let has_short_runs = by_term.len() > 1 && distance(&kept) < SECTOR;
    let terms_are_inner = distance(&by_term) <= distance(&kept) && !has_short_runs;
    let (near, far) = if terms_are_inner { (&by_term, &kept) } else { (&kept, &by_term) };
    let (&inner, outer) = near.split_last().expect("no axes are further apart than any");
    let operands = arrays.operands(inner, outer.iter().chain(far));
    let has_vectors =
        arrays.take_vectors(&operands) && (inner.len * arrays.size).is_multiple_of(VECTOR);

    let (sums, mut terms) = (volume(&kept), volume(&by_term));
    let bits = |count: usize| count.next_power_of_two().ilog2();
    let most_bits = TILE_BITS - if terms_are_inner { 0 } else { bits(sums).min(LEAST_SUM_BITS) };

    // The launches write to its two parts in turn.
    let first_parts = terms.div_ceil(1 << most_bits);
    let bytes = |parts: usize| (parts * sums).saturating_mul(arrays.size.max(size_of::<f32>()));
    let parts = [first_parts, first_parts.div_ceil(1 << most_bits)];
    let carve =
        || DeviceBuffer::carved(stream, |scratch| parts.map(|parts| scratch.take(bytes(parts))));
    let scratch = (first_parts > 1).then(carve).transpose()?;
    let mut spaces = scratch.iter().flat_map(|(_, spaces)| spaces).cycle();

    let (queue, program) = (stream.queue()?, PROGRAM.of(pass.rule.dtype));
    let mut kernel = if has_vectors { c"sum_vectors" } else { c"sum_elements" };
    let mut partials = DevicePointer::default();
    while terms > 1 {
        let term_bits = bits(terms).min(most_bits);
        let parts = terms.div_ceil(1 << term_bits);
        let sum_tiles = sums.div_ceil(1 << (TILE_BITS - term_bits));
        let job = SumJob {
            operands,
            rule,
            terms_are_inner,
            term_bits,
            sums: sums as u64,
            terms: terms as u64,
            parts: parts as u64,
            inner_tiles: Divisor::new(if terms_are_inner { parts } else { sum_tiles }),
            partials,
            next_partials: spaces.next().filter(|_| parts > 1).copied().unwrap_or_default(),
            by_sum: Walk::new(kept.iter().copied()),
            by_term: Walk::new(by_term.iter().copied()),
        };
        // SAFETY: the job walks the pass, and the scratch has room for each part of each sum.
        unsafe { queue.launch_early(program, kernel, parts * sum_tiles, THREADS as u32, 0, &job) }?;
        (kernel, terms, partials) = (c"sum_parts", parts, job.next_partials);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn kernels_compile() {
        super::PROGRAM.assert_compiles(crate::DType::is_float);
    }
}
