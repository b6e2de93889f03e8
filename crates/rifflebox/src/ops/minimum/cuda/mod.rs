//! Not written yet.

pub(super) unsafe fn choose(
    _plan: &super::Pairs,
    _stream: &crate::cuda::Stream,
) -> crate::Result<()> {
    todo!()
}
