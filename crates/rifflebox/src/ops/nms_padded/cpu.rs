//! A batch on the CPU: threads take whole images, and share one only when there are too few.

use crate::boxes::Batch;
use crate::boxes::cpu::{NANOS_PER_BOX, select};
use crate::cpu::{with_workers, write_padded, write_rows};
use crate::{Result, ViewMut};

pub(super) fn solve(
    batch: &Batch<'_>,
    indices: &mut ViewMut<'_>,
    counts: &mut ViewMut<'_>,
) -> Result<()> {
    let nanos_per_image = batch.stacked.count * NANOS_PER_BOX;
    with_workers(batch.images().saturating_mul(nanos_per_image), |workers| {
        let helpers = workers.for_one_of(batch.images()).for_nanos(nanos_per_image);
        let outputs = indices.parts().zip(counts.parts()).enumerate();
        workers.try_for_each(outputs, |(image, (mut indices, mut count))| {
            let kept = batch.with_image(image, |problem| select(problem, helpers))?;
            let rows = kept.iter().map(|candidate| i64::from(candidate.position));
            write_padded(&mut indices, rows, -1);
            write_rows(&mut count, [[kept.len() as i64]]);
            Ok(())
        })
    })
}
