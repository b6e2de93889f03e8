//! Not written yet.

pub(super) unsafe fn rank(_plan: &super::Ranking) -> crate::Result<()> {
    todo!()
}
