//! `concat` against its reference, on every backend.

pub(crate) mod cuts;

use cuts::{Cut, test_every_cut};

use super::*;
use crate::DType::{self, *};
use crate::ErrorKind::{Memory, Type, Value};
use crate::split;
use crate::testing::bytes::{Bytes, Call, Expected, Trials, huge};
use crate::testing::devices;

#[derive(Debug)]
struct Concat {
    axis: isize,
}

impl Call for Concat {
    fn name(&self) -> &str {
        "concat"
    }

    fn reference(&self, inputs: &[Bytes]) -> Expected {
        Expected::exactly(vec![reference::concat(inputs, self.axis)])
    }

    fn specs(&self, inputs: &[View<'_>]) -> Result<Vec<TensorSpec>> {
        Ok(vec![concat_spec(inputs, self.axis)?])
    }

    fn allocating(&self, inputs: &[View<'_>]) -> Result<Vec<Tensor>> {
        Ok(vec![concat(inputs, self.axis)?])
    }

    fn filling(&self, inputs: &[View<'_>], mut out: Vec<ViewMut<'_>>) -> Result<()> {
        concat_into(inputs, self.axis, &mut out[0])
    }
}

fn check(trials: &mut Trials, cut: Cut) {
    let arrays = cut.sizes.iter().map(|&size| trials.noise(cut.dtype, &cut.shape(size))).collect();
    let axis = trials.spelling(cut.axis, cut.shape(0).len());
    trials.check(&Concat { axis }, arrays, &cut.pieces, &[cut.whole]);
}

test_every_cut!(check);

#[test]
fn refusals() {
    type Inputs<'a> = &'a [(DType, &'a [usize])];
    let trials = &mut Trials::on_every_backend();
    let good = (F32, &[2, 3][..]);
    #[rustfmt::skip]
    let table: [(Inputs<'_>, _, _, _); 12] = [
        (&[], 0, Value, "arrays is empty"),
        (&[(F32, &[])], 0, Value, "axis is 0, but arrays[0] has rank 0"),
        (&[good], 2, Value, "axis is 2, but arrays[0] has rank 2"),
        (&[good], -3, Value, "axis is -3, but arrays[0] has rank 2"),
        (&[good, good, (I32, &[2, 3])], 0, Type, "arrays[2] is int32, but arrays[0] is float32"),
        (&[(Opaque(3), &[1]), (Opaque(4), &[0])], 0, Type, "arrays[1] is 4-byte opaque, but arrays[0] is 3-byte opaque"),
        (&[good, (F32, &[2, 4])], 0, Value, "arrays[1] has shape [2, 4] and arrays[0] has [2, 3], but only axis 0 may differ"),
        (&[good, (F32, &[0, 0])], -1, Value, "arrays[1] has shape [0, 0] and arrays[0] has [2, 3], but only axis 1 may differ"),
        (&[good, (F32, &[2])], 1, Value, "arrays[1] has shape [2] and arrays[0] has [2, 3], but only axis 1 may differ"),
        (&[(U8, &[1 << 62][..]); 4], 0, Value, "the lengths along axis 0 are too large to add"),
        (&[(U8, &[1 << 62][..]); 2], 0, Memory, "an array of uint8"),
        (&[(U8, &[1 << 59][..]); 2], 0, Memory, "cannot allocate"),
    ];
    for (inputs, axis, kind, message) in table {
        trials.refuses(&Concat { axis }, inputs, kind, message, None);
    }
    let inputs =
        ["arrays[0]", "arrays[1]", "arrays[2]"].map(|name| (name, trials.noise(F32, &[2, 3])));
    trials.refuses_wrong_operands(&Concat { axis: 1 }, &inputs, "out");
}

fn join_and_cut_by_rule(rows: usize) {
    let (sizes, firsts) = ([5, 4099], [0, 5]);
    let rule = |piece: usize| move |row, column| huge::mix(row, firsts[piece] + column);
    for device in devices() {
        let pieces = [0, 1].map(|piece| huge::filled(&[rows, sizes[piece]], &device, rule(piece)));
        let whole = concat(&pieces.each_ref().map(Tensor::view), 1).unwrap();
        drop(pieces);
        huge::assert_follows(&whole, &[rows, sizes[0] + sizes[1]], huge::mix);
        let pieces = split(&whole.view(), &sizes, 1).unwrap();
        for piece in [0, 1] {
            huge::assert_follows(&pieces[piece], &[rows, sizes[piece]], rule(piece));
        }
    }
}

#[test]
fn joined_and_cut_by_rule() {
    join_and_cut_by_rule(33);
}

#[test]
#[ignore = "needs 9 GB"]
fn huge_table_joined_and_cut() {
    join_and_cut_by_rule((1 << 20) + 1);
}
