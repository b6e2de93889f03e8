//! `concat` as its definition: for each slice before the axis, that slice of each array in turn.

use crate::testing::bytes::Bytes;

pub(super) fn concat(arrays: &[Bytes], axis: isize) -> Bytes {
    let axis = arrays[0].axis(axis);
    let (slices, step) = arrays[0].around(axis);
    let (mut shape, mut data) = (arrays[0].shape.clone(), Vec::new());
    shape[axis] = arrays.iter().map(|array| array.shape[axis]).sum();
    for slice in 0..slices {
        for array in arrays {
            let width = array.shape[axis] * step;
            data.extend(&array.data[slice * width..][..width]);
        }
    }
    Bytes { dtype: arrays[0].dtype, shape, data }
}
