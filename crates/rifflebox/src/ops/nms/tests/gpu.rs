//! What only a GPU has: streams, allocators, and its own methods for large scenes.

use std::ptr::NonNull;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use super::{Case, FEW, MANY};
use crate::boxes::cuda::{SWITCH_SIZES, pivot_rows};
use crate::cuda::{Allocator, Stream};
use crate::ops::nms::reference;
use crate::testing::scenes::{
    self, APART, COVERED, CROWDED, DENORMAL_AREAS, MIXED_SCALES, NEAR_OVERFLOW, SPARSE, STRETCHED,
    Scene,
};
use crate::testing::{Array, Report, Strides, Style, gpu, refused};
use crate::{DType, Device, ErrorKind, NmsOptions, nms, nms_into};

/// Enough boxes for the method that the GPU turns to last.
fn past_every_switch() -> usize {
    SWITCH_SIZES.iter().max().unwrap() + 1000
}

/// The reference is too slow for these, and other tests hold the CPU to it.
fn check_against_the_cpu(cases: impl IntoIterator<Item = Case>) {
    let Some(stream) = gpu() else { return };
    let mut report = Report::on_stream(stream);
    for case in cases {
        case.expect(&case.run(&Device::Cpu).unwrap(), &mut report);
    }
}

/// A scene with enough boxes for the GPU's last method.
fn enlarged(scene: Scene, style: Style) -> Case {
    // Bounds in `f32` rule out no pairs of these, so ordinary boxes make up their number.
    let quadratic = [DENORMAL_AREAS, NEAR_OVERFLOW, MIXED_SCALES, STRETCHED];
    let count = past_every_switch();
    let own = if quadratic.iter().any(|slow| slow.name == scene.name) { 1000 } else { count };
    let rects = [scene.rects(own, style), SPARSE.rects(count - own, style)].concat();
    let check = scene.name != scenes::FLIPPED.name;
    Case { check, ..Case::sorted(scene.name, style.write(&rects)) }
}

#[test]
fn every_scene_past_every_switch() {
    let styles = |&scene| Style::KERNELS.into_iter().map(move |style| (scene, style));
    check_against_the_cpu(scenes::ALL.iter().flat_map(styles).flat_map(|(scene, style)| {
        let scored = |case: &Case| case.scored(DType::F32, |dice| dice.between(0.0, 1.0));
        let (iou, ios) = (enlarged(scene, style), enlarged(scene, style.ios()));
        [scored(&iou).at(0.0), scored(&ios).at(0.7).in_groups(3), iou]
    }));
}

#[test]
fn every_option_past_every_switch() {
    check_against_the_cpu([CROWDED, SPARSE].into_iter().flat_map(|scene| {
        let count = past_every_switch();
        let case = Case::new(scene, count, Style::F32);
        let odd_scores = [f64::NAN, f64::NEG_INFINITY, -0.0, 0.0, 1.0, f64::INFINITY];
        let high_bits = case.one_per_box(0, |dice| (dice.below(4) as u64) << 62);
        [
            case.limited(0),
            case.limited(1),
            case.limited(count / 10),
            case.in_groups(80).limited(300),
            case.in_groups(count),
            case.grouped(Array::vector(&high_bits)),
            case.scored(DType::I64, |dice| dice.between(-1e18, 1e18)),
            case.in_groups(3).map_arrays(|array| array.restrided(Strides::Reversed, f64::NAN)),
            Case { score_threshold: Some(0.9), ..case.clone() },
            Case { score_threshold: Some(1.0), ..case.clone() },
            Case { check: false, ..case.scored(DType::F32, |dice| dice.pick(&odd_scores)) },
            Case::new(scene, count, Style::F32.plus_one()),
        ]
    }));
}

/// Launches every kernel on as little as will reach it, for `compute-sanitizer`.
fn sanitize(count: usize) {
    let Some(stream) = gpu() else { return };
    let mut report = Report::on_stream(stream);
    for style in Style::KERNELS {
        let case = Case::new(CROWDED, count, style);
        case.check(&mut report);
        case.in_groups(3).check(&mut report);
    }
}

#[test]
fn sanitize_few_boxes() {
    sanitize(FEW);
}

#[test]
fn sanitize_many_boxes() {
    sanitize(SWITCH_SIZES.iter().filter(|&&size| size < 40_000).max().unwrap() + 1);
}

#[test]
fn threads_may_call_at_once_on_their_own_streams_or_on_one() {
    let Some(shared) = gpu() else { return };
    let counts = [FEW, MANY, past_every_switch()];
    std::thread::scope(|scope| {
        for thread in 0..9 {
            let stream = if thread < 6 { Stream::new(0).unwrap() } else { shared.clone() };
            scope.spawn(move || {
                let case =
                    Case::new(CROWDED, counts[thread % 3] + thread, Style::KERNELS[thread / 3]);
                let (expected, mut report) = (reference::nms(&case), Report::on_stream(stream));
                (0..30).for_each(|_| case.expect(&expected, &mut report));
            });
        }
    });
}

#[test]
fn operands_must_share_a_device_and_a_stream() {
    let (Some(here), Some(there)) = (gpu().map(Device::Cuda), gpu().map(Device::Cuda)) else {
        return;
    };
    let boxes = CROWDED.boxes(3, Style::F32).array.to(&here);
    let (boxes, options) = (boxes.view(), NmsOptions::default());
    let table = [
        (Device::Cpu, "is on cpu, but boxes is on cuda:0"),
        (there, "and boxes are on different streams of cuda:0"),
    ];
    for (device, complaint) in table {
        let mut stray = Array::vector(&[0i64; 3]).to(&device);
        let results = [
            ("scores", nms(&boxes, Some(&stray.view()), &options).map(drop)),
            ("groups", nms(&boxes, None, &options.clone().groups(&stray.view())).map(drop)),
            ("out", nms_into(&boxes, None, &options, &mut stray.view_mut()).map(drop)),
        ];
        for (name, result) in results {
            refused(result, ErrorKind::Value, &format!("nms: {name} {complaint}"), None).unwrap();
        }
    }
}

/// Counts what it lends, refuses what would pass `limit`, and lends memory that is not zero.
struct Ledger {
    source: Device,
    loans: Mutex<Vec<Array>>,
    lent: AtomicUsize,
    peak: AtomicUsize,
    limit: AtomicUsize,
}

impl Ledger {
    fn on(stream: Stream) -> (Arc<Self>, Stream) {
        let ledger = Arc::new(Self {
            source: Device::Cuda(stream.clone()),
            loans: Default::default(),
            lent: 0.into(),
            peak: 0.into(),
            limit: usize::MAX.into(),
        });
        (ledger.clone(), stream.with_allocator(ledger))
    }
}

// SAFETY: each loan is a tensor of its own on the same stream, and is freed in that stream's order.
unsafe impl Allocator for Ledger {
    fn allocate(&self, stream: &Stream, bytes: usize) -> Option<NonNull<u8>> {
        assert_eq!(Device::Cuda(stream.clone()), self.source);
        if self.lent.load(SeqCst) + bytes > self.limit.load(SeqCst) {
            return None;
        }
        self.peak.fetch_max(self.lent.fetch_add(bytes, SeqCst) + bytes, SeqCst);
        let loan = Array::vector(&vec![0xa5u8; bytes]).to(&self.source);
        let memory = NonNull::new(loan.view().data().cast_mut());
        self.loans.lock().unwrap().push(loan);
        memory
    }

    unsafe fn free(&self, _: &Stream, memory: NonNull<u8>, bytes: usize) {
        self.lent.fetch_sub(bytes, SeqCst);
        self.loans.lock().unwrap().retain(|loan| loan.view().data() != memory.as_ptr());
    }
}

#[test]
fn scratch_comes_from_the_allocator_and_is_at_most_128_bytes_a_box() {
    let Some((ledger, stream)) = gpu().map(Ledger::on) else { return };
    let mut report = Report::on_stream(stream);
    for style in Style::KERNELS.into_iter().chain([Style::ROTATED.of(DType::F64)]) {
        for count in SWITCH_SIZES.iter().copied().chain([500_000]) {
            let case = Case::new(SPARSE, count, style).in_groups(3);
            let expected = case.run(&Device::Cpu).unwrap();
            case.expect(&expected, &mut report);
            report.check(&case, |device| {
                let mut out = Array::filled(DType::I64, 0.0, &[count]).to(device);
                case.call(device, |boxes, scores, options| {
                    let operands = ledger.lent.load(SeqCst);
                    ledger.peak.store(operands, SeqCst);
                    nms_into(boxes, scores, options, &mut out.view_mut())?;
                    let scratch = ledger.peak.load(SeqCst) - operands;
                    let is_within = (1..=128 * count + 4_000_000).contains(&scratch);
                    is_within.then_some(()).ok_or(format!("{scratch} bytes of scratch"))
                })
            });
            assert_eq!(ledger.lent.load(SeqCst), 0, "bytes that were never freed");
        }
    }
}

#[test]
fn a_call_without_room_for_scratch_fails_and_the_next_succeeds() {
    let Some((ledger, stream)) = gpu().map(Ledger::on) else { return };
    let case = Case::new(CROWDED, MANY, Style::F32);
    let kept = case.call(&Device::Cuda(stream.clone()), |boxes, scores, options| {
        let result_bytes = 8 * MANY;
        ledger.limit.store(ledger.lent.load(SeqCst) + result_bytes, SeqCst);
        nms(boxes, scores, options)
    });
    refused(kept, ErrorKind::Memory, "nms: cannot allocate", None).unwrap();
    assert_eq!(ledger.lent.load(SeqCst), 0, "bytes that were never freed");

    ledger.limit.store(usize::MAX, SeqCst);
    case.check(&mut Report::on_stream(stream));
}

/// The first kernel for few boxes ranks the boxes between two pivots in shared memory.
#[test]
fn sanitize_scores_that_make_every_pivot_one_of_the_best() {
    check_against_the_cpu([3000, 8000].map(|count| {
        let mut scores = Vec::from_iter((0..count).map(|row| (row * 7919 % 1009) as f32));
        pivot_rows(count).for_each(|row| scores[row as usize] += 2000.0);
        Case {
            scores: Some(Array::vector(&scores)),
            ..Case::new(CROWDED, count as usize, Style::F32)
        }
    }));
}

/// Each kept box has too many copies for one warp, so its whole block strikes them out.
#[test]
fn sanitize_crowds_that_a_block_strikes_together() {
    check_against_the_cpu(Style::KERNELS.map(|style| {
        let rects = APART.rects(16, style).repeat(4000);
        Case::sorted("sixteen crowds", style.write(&rects))
    }));
}

#[test]
fn sanitize_searches_that_retire_dropped_boxes() {
    check_against_the_cpu(
        Style::KERNELS.map(|style| Case::sorted("covered", COVERED.boxes(30_000, style.ios()))),
    );
}
