//! Not written yet.

pub(super) unsafe fn rank(
    _plan: &super::Ranking,
    _stream: &crate::cuda::Stream,
) -> crate::Result<()> {
    todo!()
}
