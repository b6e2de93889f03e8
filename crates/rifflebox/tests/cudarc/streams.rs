//! The memory that a stream keeps, in which the blocks that share a long row meet.

use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaSlice, CudaStream};
use rifflebox::cudarc_0_19::scope;
use rifflebox::{ReduceOptions, argmax};

use crate::{Outcome, on_gpu};

const ROW: usize = 400_000;
const MOST_SKIPPED: usize = 1000;
const PEAKS: [usize; 2] = [ROW / 2, ROW - 2 * MOST_SKIPPED];

fn two_rows(context: &Arc<CudaContext>) -> Outcome<CudaSlice<i32>> {
    let mut rows = vec![0; 2 * ROW];
    (rows[PEAKS[0]], rows[ROW + PEAKS[1]]) = (1, 1);
    let rows = context.default_stream().clone_htod(&rows)?;
    context.synchronize()?;
    Ok(rows)
}

/// Queues a search from each of `starts`, so that no two have the same result, and then checks all.
fn search_from(stream: &Arc<CudaStream>, rows: &CudaSlice<i32>, starts: &[usize]) -> Outcome {
    let search = |&start: &usize| -> rifflebox::Result<CudaSlice<i64>> {
        scope(stream, |gpu| {
            let (shape, strides) = ([2, ROW - MOST_SKIPPED], [ROW as isize, 1]);
            let x = gpu.strided_view(rows.as_view(), &shape, &strides, start)?;
            argmax(&x, &ReduceOptions::new(1))?.try_into()
        })
    };
    let results = starts.iter().map(search).collect::<rifflebox::Result<Vec<_>>>()?;
    for (found, start) in results.iter().zip(starts) {
        assert_eq!(stream.clone_dtoh(found)?, PEAKS.map(|peak| (peak - start) as i64));
    }
    Ok(())
}

/// One test, since the streams of its second half use up that memory for the whole process.
#[test]
fn threads_share_streams_and_more_streams_come_than_keep_memory() {
    on_gpu(|context| {
        let (rows, streams) = (two_rows(&context)?, [context.new_stream()?, context.new_stream()?]);
        std::thread::scope(|threads| {
            for thread in 0..4 {
                let starts: Vec<_> = (thread..MOST_SKIPPED).step_by(4).collect();
                let (stream, rows) = (&streams[thread % 2], &rows);
                threads.spawn(move || search_from(stream, rows, &starts).unwrap());
            }
        });
        (0..100)
            .try_for_each(|n| search_from(&context.new_stream()?, &rows, &[n, n + 100, n + 200]))
    });
}
