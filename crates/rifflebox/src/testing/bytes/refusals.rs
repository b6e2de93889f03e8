//! Calls that must be refused before they write anything.

use super::operands::Operands;
use super::trials::exact;
use super::{Bytes, Call, Layout, Trials};
use crate::ErrorKind::{self, Memory, Type, Value};
use crate::testing::refused;
use crate::{DType, Device};

impl Trials {
    /// Expects every form of `call` to fail for inputs of these types and shapes, which may be
    /// vast. Only the allocating form can lack memory for its result.
    pub(crate) fn refuses<C: Call>(
        &mut self,
        call: &C,
        inputs: &[(DType, &[usize])],
        kind: ErrorKind,
        message: &str,
        position: Option<usize>,
    ) {
        let (inputs, outputs) =
            (Operands::repeated(inputs), Operands::repeated(&[(DType::U8, &[])]));
        let message = format!("{}: {message}", call.name());
        self.report.check(&message, |device| {
            let (read, written) = (inputs.to(device), outputs.to(device));
            let views = inputs.views(&read);
            if kind != Memory {
                refused(call.specs(&views), kind, &message, position)?;
                refused(
                    call.filling(&views, outputs.views_mut(&written)),
                    kind,
                    &message,
                    position,
                )?;
            }
            refused(call.allocating(&views), kind, &message, position)
        });
    }

    /// Spoils a good call in each way: the last output, which messages call `out`, has the wrong
    /// type or shape or overlaps an input, or an operand is on another device.
    pub(crate) fn refuses_wrong_operands<C: Call>(
        &mut self,
        call: &C,
        named_inputs: &[(&str, Bytes)],
        out: &str,
    ) {
        let (names, arrays): (Vec<_>, Vec<_>) = named_inputs.iter().cloned().unzip();
        let mut inputs = Operands::new(&arrays, &[Layout::Dense], false, &mut self.rng);
        let results = call.reference(&arrays).results;
        let (last, Bytes { dtype, shape, .. }) = (results.len() - 1, results.last().unwrap());
        let mut ending_in = |dtype, shape: &[usize]| {
            let results = [&results[..last], &[Bytes::zeros(dtype, shape)]].concat();
            Operands::new(&results, &[Layout::Dense], true, &mut self.rng).poisoned()
        };
        let good = ending_in(*dtype, shape);
        let other = DType::Opaque(dtype.size());
        let mut table =
            vec![(ending_in(other, shape), Type, format!("is {other}, but the result is {dtype}"))];
        for wrong in [shape.iter().map(|len| len + 1).collect(), [&shape[..], &[1]].concat()] {
            let message = format!("has shape {wrong:?}, but must have {shape:?}");
            table.push((ending_in(*dtype, &wrong), Value, message));
        }
        for (outputs, kind, message) in table {
            let message = format!("{}: {out} {message}", call.name());
            self.report.check(&message, |device| {
                let (read, written) = (inputs.to(device), outputs.to(device));
                let result = call.filling(&inputs.views(&read), outputs.views_mut(&written));
                refused(result, kind, &message, None)?;
                outputs.expect("output", &written, exact)
            });
        }

        for (index, name) in names.iter().enumerate() {
            // The output starts at the input's last bytes.
            let mut overlapping = Operands { places: good.places[last..].into(), images: vec![] };
            overlapping.places[0].offset =
                (arrays[index].data.len() - 1) / dtype.size() * dtype.size();
            inputs.images[index].extend(&good.images[last]);
            let message = format!("{}: {out} shares memory with {name}", call.name());
            self.report.check(&message, |device| {
                let (read, written) = (inputs.to(device), good.to(device));
                let mut outputs = good.views_mut(&written);
                outputs.splice(last.., overlapping.views_mut(&read[index..]));
                refused(call.filling(&inputs.views(&read), outputs), Value, &message, None)?;
                good.expect("output", &written, exact)?;
                inputs.expect("input", &read, exact)
            });
        }

        for (index, name) in names.iter().chain([&out]).enumerate().skip(1) {
            let message =
                format!("{}: {name} is on cpu, but {} is on cuda:0", call.name(), names[0]);
            self.report.check(&message, |device| {
                if *device == Device::Cpu {
                    return Ok(());
                }
                let (mut read, mut written) = (inputs.to(device), good.to(device));
                match read.get_mut(index) {
                    Some(input) => *input = inputs.to(&Device::Cpu).remove(index),
                    None => written[last] = good.to(&Device::Cpu).remove(last),
                }
                let result = call.filling(&inputs.views(&read), good.views_mut(&written));
                refused(result, Value, &message, None)?;
                good.expect("output", &written, exact)
            });
        }
    }
}
