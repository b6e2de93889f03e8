//! Running a node.

use std::ffi::c_void;
use std::ptr;

use ort_sys::{OrtApi, OrtCustomOp, OrtKernelContext, OrtKernelInfo, OrtStatusPtr};
use rifflebox::cuda::bindings::{address, uninit};
use rifflebox::registry::with_team;
use rifflebox::{DType, Device, Tensor};

use super::threads::Session;
use super::{ATTRIBUTE, CustomOp};
use crate::call::{Item, Memory, PerAxis};
use crate::error::{Error, Result};
use crate::text::{self, Use};

struct Kernel {
    op: &'static CustomOp,
    arguments: String,
}

pub(super) unsafe extern "system" fn create(
    op: *const OrtCustomOp,
    _: *const OrtApi,
    info: *const OrtKernelInfo,
    kernel: *mut *mut c_void,
) -> OrtStatusPtr {
    // SAFETY: the runtime passes one of our operators, its node, and a place for the kernel.
    unsafe {
        let op @ &CustomOp { api, operator, .. } = CustomOp::at(op);
        api.status_of(|| {
            let read = api.KernelInfoGetAttribute_string;
            let arguments =
                api.text(|text, size| read(info, ATTRIBUTE.as_ptr(), text.cast(), size));
            let arguments = arguments.map_err(|error| error.about(operator.name))?;
            kernel.write(Box::into_raw(Box::new(Kernel { op, arguments })).cast());
            Ok(())
        })
    }
}

pub(super) unsafe extern "system" fn destroy(kernel: *mut c_void) {
    if !kernel.is_null() {
        // SAFETY: it is from `create`, and the runtime is done with it.
        drop(unsafe { Box::from_raw(kernel.cast::<Kernel>()) });
    }
}

pub(super) unsafe extern "system" fn compute(
    kernel: *mut c_void,
    context: *mut OrtKernelContext,
) -> OrtStatusPtr {
    // SAFETY: the kernel is from `create`, and the context is that of this call.
    unsafe {
        let kernel = &*kernel.cast::<Kernel>();
        let &CustomOp { api, operator, .. } = kernel.op;
        api.status_of(|| {
            with_team(&Session::of(api, context), || kernel.run(context))
                .map_err(|error| error.about(operator.name))
        })
    }
}

/// The `context` of each method must be that of a call that this thread is in.
impl Kernel {
    unsafe fn run(&self, context: *mut OrtKernelContext) -> Result<()> {
        let &CustomOp { api, operator, .. } = self.op;
        // SAFETY: the runtime keeps the inputs for the call, and the outputs are ours alone.
        unsafe {
            let count = api.fetch(|out| (api.KernelContext_GetInputCount)(context, out))?;
            let inputs = (0..count).map(|number| self.input(context, number));
            let inputs = inputs.collect::<Result<Vec<_>>>()?;
            let call = text::parse(operator, &self.arguments, |number, usage| {
                match (text::nth(&inputs, number)?, usage) {
                    (input, Use::Array) => input.view(&Device::Cpu).map(Item::Array),
                    (input, Use::Size) if input.dtype == DType::I64 && input.shape.is_empty() => {
                        Ok(Item::Integer(input.data.cast::<i64>().read()))
                    }
                    _ => Err(Error::wrong_type(format!("input {number} must be an int64 scalar"))),
                }
            })?;
            let values = call.values()?;
            let (specs, finish) = operator.start(&values)?;
            let count = api.fetch(|out| (api.KernelContext_GetOutputCount)(context, out))?;
            if count != specs.len() {
                let needed = specs.len();
                return Err(Error::value(format!("the node has {count} outputs, not {needed}")));
            }

            // An output's shape is final, so one whose rows are yet to be counted is made aside.
            let counted = if operator.counts_in_specs { 0 } else { operator.counted_results };
            let (mut aside, mut out) = (Vec::<Tensor>::new(), Vec::new());
            for (number, spec) in specs.iter().enumerate() {
                let data = if number < counted {
                    aside.push(uninit(spec.dtype(), spec.shape(), &Device::Cpu)?);
                    address(&mut aside[number])
                } else {
                    self.output(context, number, spec.dtype(), spec.shape())?
                };
                let memory = Memory::row_major(data, spec.dtype(), spec.shape().into());
                out.push(Some(memory.view_mut(&Device::Cpu)?));
            }
            let rows = match finish {
                Some(finish) => finish(&mut out),
                None => operator.run(&values, &mut out),
            }?;
            for (number, tensor) in aside.iter_mut().enumerate() {
                let mut shape = PerAxis::from_slice(tensor.shape());
                shape[0] = rows;
                let data = self.output(context, number, tensor.dtype(), &shape)?;
                let bytes = shape.iter().product::<usize>() * tensor.dtype().size();
                ptr::copy_nonoverlapping(address(tensor), data, bytes);
            }
            Ok(())
        }
    }

    unsafe fn input(&self, context: *mut OrtKernelContext, number: usize) -> Result<Memory> {
        let api = self.op.api;
        // SAFETY: the caller vouches for the context.
        unsafe {
            let value = api.fetch(|out| (api.KernelContext_GetInput)(context, number, out))?;
            self.memory_of(value.cast_mut(), "input", number)
        }
    }

    /// Allocates an output. Its type is the model's word, which may be wrong.
    unsafe fn output(
        &self,
        context: *mut OrtKernelContext,
        number: usize,
        dtype: DType,
        shape: &[usize],
    ) -> Result<*mut u8> {
        let (api, shape) = (self.op.api, PerAxis::from_iter(shape.iter().map(|&each| each as i64)));
        // SAFETY: the caller vouches for the context.
        let memory = unsafe {
            let allocate = api.KernelContext_GetOutput;
            let value =
                api.fetch(|out| allocate(context, number, shape.as_ptr(), shape.len(), out))?;
            self.memory_of(value, "output", number)?
        };
        match memory.dtype {
            found if found == dtype => Ok(memory.data),
            found => Err(Error::wrong_type(format!(
                "the model says that output {number} is {found}, but it is {dtype}"
            ))),
        }
    }

    unsafe fn memory_of(
        &self,
        value: *mut ort_sys::OrtValue,
        role: &str,
        number: usize,
    ) -> Result<Memory> {
        let api = self.op.api;
        if value.is_null() {
            return Err(Error::value(format!("{role} {number} of the node has no name")));
        }
        // SAFETY: the value is alive, and its description is released once.
        unsafe {
            let info = api.fetch(|out| (api.GetTensorTypeAndShape)(value, out))?;
            let described = api.describe(format_args!("{role} {number}"), info);
            (api.ReleaseTensorTypeAndShapeInfo)(info);
            let (dtype, shape) = described?;
            let data = api.fetch(|out| (api.GetTensorMutableData)(value, out))?;
            let shape = shape.iter().map(|&length| length as usize).collect();
            Ok(Memory::row_major(data.cast(), dtype, shape))
        }
    }
}
