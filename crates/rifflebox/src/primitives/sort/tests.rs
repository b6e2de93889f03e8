use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::cpu::{CACHED, Keyed, sort};
use crate::cpu::with_workers;

/// Which bits of the keys vary: none, few and so tied, scattered, at the top, and all.
const MASKS: [u64; 6] = [0, 0b101, 0x8000_0100_0001_0001, 0xfff0 << 48, 0xffff_ffff, u64::MAX];
const SCRAMBLER: u64 = 0x9e37_79b9_7f4a_7c15;

fn random_keys(count: usize, mask: u64) -> Vec<u64> {
    let mut rng = StdRng::seed_from_u64(count as u64 ^ mask);
    (0..count).map(|_| 0x1234_5678_9abc_def0 ^ (rng.random::<u64>() & mask)).collect()
}

fn stable_order(keys: &[u64]) -> Vec<u32> {
    let mut order: Vec<u32> = (0..keys.len() as u32).collect();
    order.sort_by_key(|&position| keys[position as usize]);
    order
}

#[test]
fn the_cpu_matches_a_stable_sort() {
    for count in [0, 1, 95, 96, 97, 511, 512, 2047, 2048, CACHED, CACHED + 1, 200_000] {
        // Multiplying keeps the ties, and makes most bits vary.
        for (mask, factor) in MASKS.map(|mask| (mask, 1)).into_iter().chain([(7, SCRAMBLER)]) {
            let keys: Vec<_> =
                random_keys(count, mask).iter().map(|key| key.wrapping_mul(factor)).collect();
            let mut items: Vec<_> =
                keys.iter().zip(0..).map(|(&key, position)| Keyed { key, position }).collect();
            with_workers(usize::MAX, |workers| sort(&mut items, workers)).unwrap();
            let order: Vec<_> = items.iter().map(|item| item.position).collect();
            assert!(order == stable_order(&keys), "{count} keys varying in {mask:#x} x {factor}");
        }
    }
}

#[cfg(feature = "cuda")]
mod on_the_gpu {
    use super::super::cuda::{LONG, PROGRAM, SHORT, Sorted, Sorter};
    use super::*;
    use crate::cuda::{DeviceBuffer, Stream};

    /// Sorts keys of two words. The buffer starts with the order and the control.
    fn gpu_order(stream: &Stream, keys: &[u64], segments: usize) -> Vec<u32> {
        let queue = stream.queue().unwrap();
        let (mut buffer, (sorter, words_start)) = DeviceBuffer::carved(stream, |carver| {
            let segment_len = keys.len() / segments;
            let mut sorter = Sorter::in_segments(segments as u32, segment_len as u32, &queue);
            let (order, control) = (carver.take(4 * keys.len()), sorter.control(2, carver));
            let words = sorter.add(control, Sorted { order, ..Sorted::default() }, carver);
            (sorter, words.as_ptr().addr() - order.as_ptr().addr())
        })
        .unwrap();
        let mut contents = vec![0; words_start / 4];
        contents.extend(
            [0, 32].iter().flat_map(|shift| keys.iter().map(move |key| (key >> shift) as u32)),
        );
        buffer.upload(&contents).unwrap();
        // SAFETY: the upload has zeroed the control and filled the words.
        unsafe { sorter.launch(&queue) }.unwrap();
        let mut order = Vec::with_capacity(keys.len());
        buffer.download(&mut order.spare_capacity_mut()[..keys.len()]).unwrap();
        // SAFETY: the download has filled that many.
        unsafe { order.set_len(keys.len()) };
        order
    }

    fn check_segments(stream: &Stream, segments: usize, len: usize, mask: u64) {
        let keys = random_keys(segments * len, mask);
        let expected = (0..).step_by(len).zip(keys.chunks(len)).flat_map(|(first, keys)| {
            stable_order(keys).into_iter().map(move |position| first + position)
        });
        let is_right = gpu_order(stream, &keys, segments).into_iter().eq(expected);
        assert!(is_right, "{segments} x {len} keys varying in {mask:#x}");
    }

    #[test]
    fn kernels_compile() {
        PROGRAM.assert_compiles();
    }

    #[test]
    fn the_gpu_matches_a_stable_sort() {
        let Some(stream) = crate::testing::gpu() else { return };
        let tile = SHORT.tile() as usize;
        for count in [1, 33, tile - 1, tile, tile + 1, 50_000, 700_001] {
            for mask in MASKS {
                let keys = random_keys(count, mask);
                let is_right = gpu_order(&stream, &keys, 1) == stable_order(&keys);
                assert!(is_right, "{count} keys varying in {mask:#x}");
            }
        }
    }

    #[test]
    fn segments_are_sorted_apart() {
        let Some(stream) = crate::testing::gpu() else { return };
        for (segments, len) in [(2, 1), (2, 1_200_001), (7, 2049), (100, 5000), (1000, 300)] {
            MASKS.into_iter().for_each(|mask| check_segments(&stream, segments, len, mask));
        }
    }

    #[test]
    fn sanitize_more_segments_than_blocks() {
        let Some(stream) = crate::testing::gpu() else { return };
        let multiprocessors = stream.queue().unwrap().multiprocessors() as usize;
        check_segments(&stream, 2 * multiprocessors + 9, 300, 0x1ff);
    }

    #[test]
    fn sanitize_long_tiles() {
        let Some(stream) = crate::testing::gpu() else { return };
        let multiprocessors = stream.queue().unwrap().multiprocessors();
        // Some blocks take a second tile.
        let keys = random_keys((5 * LONG.tile() * multiprocessors - 1) as usize, 0x1f_0000_01ff);
        assert!(gpu_order(&stream, &keys, 1) == stable_order(&keys));
    }
}
