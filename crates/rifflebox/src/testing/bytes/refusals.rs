//! Calls that must be refused before they write anything.

use super::call::exact;
use super::operands::Operands;
use super::{Bytes, Call, Layout, Trials};
use crate::ErrorKind::{self, Memory, Type, Value};
use crate::testing::{self, Verdict};
use crate::{DType, Device, Result};

/// Expects all of `message` and no more, unless it is about memory: those go on to give sizes.
fn refused<T>(
    result: Result<T>,
    kind: ErrorKind,
    message: &str,
    position: Option<usize>,
) -> Verdict {
    match &result {
        Err(error) if kind != Memory && error.to_string() != message => {
            Err(format!("the message is {:?}", error.to_string()))
        }
        _ => testing::refused(result, kind, message, position),
    }
}

impl Trials {
    /// Expects every form of `call` to fail for inputs of these types and shapes, which may be
    /// vast. Only the allocating form can lack memory for its result.
    pub(crate) fn refuses(
        &mut self,
        call: &dyn Call,
        inputs: &[(DType, &[usize])],
        kind: ErrorKind,
        message: &str,
        position: Option<usize>,
    ) {
        let (inputs, outputs) =
            (Operands::repeated(inputs), Operands::repeated(&[(DType::U8, &[][..]); 2]));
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
                outputs.expect("output", &written, exact)?;
            }
            refused(call.allocating(&views), kind, &message, position)
        });
    }

    /// Expects the allocating form of `call`, which accumulates, to fail.
    pub(crate) fn refuses_to_accumulate(&mut self, call: &dyn Call, inputs: &[(DType, &[usize])]) {
        let inputs = Operands::repeated(inputs);
        let message = format!("{}: accumulate is set, but there is no out to add to", call.name());
        self.report.check(&message, |device| {
            refused(call.allocating(&inputs.views(&inputs.to(device))), Value, &message, None)
        });
    }

    /// Spoils a good call in each way: the last output, which messages call `out`, has the wrong
    /// type or shape or overlaps an input, or an operand is on another device.
    pub(crate) fn refuses_wrong_operands(
        &mut self,
        call: &dyn Call,
        named_inputs: &[(&str, Bytes)],
        out: &str,
    ) {
        self.spoil(call, named_inputs, out, 0);
    }

    /// [`Self::refuses_wrong_operands`] for each of two outputs, which may not overlap either.
    pub(crate) fn refuses_wrong_pair(&mut self, call: &dyn Call, named_inputs: &[(&str, Bytes)]) {
        self.spoil(call, named_inputs, "out[0]", 1);
        self.spoil(call, named_inputs, "out[1]", 0);

        let arrays: Vec<_> = named_inputs.iter().map(|input| input.1.clone()).collect();
        let inputs = Operands::new(&arrays, &[Layout::Dense], false, &mut self.rng);
        let results = call.reference(&arrays).results;
        let mut outputs = Operands::new(&results, &[Layout::Dense], true, &mut self.rng).poisoned();
        let room = outputs.images[1].clone();
        outputs.images[0].extend(room);
        let second = Operands { places: outputs.places[1..].into(), images: vec![] };
        let message = format!("{}: out[1] shares memory with out[0]", call.name());
        self.report.check(&message, |device| {
            let (read, written) = (inputs.to(device), outputs.to(device));
            let mut out = outputs.views_mut(&written);
            out.splice(1.., second.views_mut(&written));
            refused(call.filling(&inputs.views(&read), out), Value, &message, None)?;
            outputs.expect("output", &written, exact)
        });
    }

    /// The output `out` has `later` others after it.
    fn spoil(&mut self, call: &dyn Call, named_inputs: &[(&str, Bytes)], out: &str, later: usize) {
        let (names, arrays): (Vec<_>, Vec<_>) = named_inputs.iter().cloned().unzip();
        let mut inputs = Operands::new(&arrays, &[Layout::Dense], false, &mut self.rng);
        let results = call.reference(&arrays).results;
        let at = results.len() - 1 - later;
        let Bytes { dtype, shape, .. } = &results[at];
        let mut having = |dtype, shape: &[usize]| {
            let results =
                [&results[..at], &[Bytes::zeros(dtype, shape)], &results[at + 1..]].concat();
            Operands::new(&results, &[Layout::Dense], true, &mut self.rng).poisoned()
        };
        let good = having(*dtype, shape);
        let other = DType::Opaque(dtype.size());
        let mut table =
            vec![(having(other, shape), Type, format!("is {other}, but the result is {dtype}"))];
        for wrong in [shape.iter().map(|len| len + 1).collect(), [&shape[..], &[1]].concat()] {
            let message = format!("has shape {wrong:?}, but must have {shape:?}");
            table.push((having(*dtype, &wrong), Value, message));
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
            let mut overlapping = Operands { places: good.places[at..=at].into(), images: vec![] };
            overlapping.places[0].offset =
                (arrays[index].data.len() - 1) / dtype.size() * dtype.size();
            inputs.images[index].extend(&good.images[at]);
            let message = format!("{}: {out} shares memory with {name}", call.name());
            self.report.check(&message, |device| {
                let (read, written) = (inputs.to(device), good.to(device));
                let mut outputs = good.views_mut(&written);
                outputs.splice(at..=at, overlapping.views_mut(&read[index..]));
                refused(call.filling(&inputs.views(&read), outputs), Value, &message, None)?;
                good.expect("output", &written, exact)?;
                inputs.expect("input", &read, exact)
            });
        }

        for (index, name) in names.iter().chain([&out]).enumerate().skip(1) {
            let model = names[call.model_of(index)];
            let message = format!("{}: {name} is on cpu, but {model} is on cuda:0", call.name());
            self.report.check(&message, |device| {
                if *device == Device::Cpu {
                    return Ok(());
                }
                let (mut read, mut written) = (inputs.to(device), good.to(device));
                match read.get_mut(index) {
                    Some(input) => *input = inputs.to(&Device::Cpu).remove(index),
                    None => written[at] = good.to(&Device::Cpu).remove(at),
                }
                let result = call.filling(&inputs.views(&read), good.views_mut(&written));
                refused(result, Value, &message, None)?;
                good.expect("output", &written, exact)
            });
        }
    }
}
