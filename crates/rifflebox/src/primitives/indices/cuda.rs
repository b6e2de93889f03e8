//! Indices on a GPU.

pub(super) fn first_bad(
    _: &super::Indices<'_>,
    _: &crate::cuda::Stream,
) -> crate::Result<Option<super::BadIndex>> {
    Err(crate::Error::new(crate::ErrorKind::Cuda, "no GPU kernel"))
}
