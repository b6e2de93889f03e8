//! `invert_permutation` on a GPU.

pub(super) fn invert(
    _: &crate::View<'_>,
    _: bool,
    _: &crate::cuda::Stream,
    _: &mut crate::ViewMut<'_>,
) -> crate::Result<Option<super::Fault>> {
    Err(crate::Error::new(crate::ErrorKind::Cuda, "no GPU kernel"))
}
