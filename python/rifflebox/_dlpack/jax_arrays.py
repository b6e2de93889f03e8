"""JAX arrays. No buffer of JAX's is ever written: a result is finished before JAX sees it."""

from types import ModuleType
from typing import Any

from rifflebox._dlpack.producer import Producer, unreadable
from rifflebox._native import HandOver


class JaxProducer(Producer):
    def __init__(self, array: Any, jax: ModuleType) -> None:
        if isinstance(array, jax.core.Tracer):
            from rifflebox._jax.calls import call

            raise HandOver(call)
        if array.is_deleted():
            raise ValueError("is a JAX array that was deleted or donated")
        if (count := len(array.sharding.device_set)) > 1:
            raise ValueError(
                f"is a JAX array on {count} devices, but must be on one: move it there with "
                "jax.device_put"
            )
        super().__init__(array)
        self.jax = jax

    def export(self, stream: int | None, max_version: tuple[int, int], copy: bool | None) -> object:
        try:
            return super().export(stream, max_version, copy)
        except RuntimeError as error:
            # A dtype that DLPack lacks, as against a failure of the array's computation.
            if "UNIMPLEMENTED" in str(error):
                raise unreadable(error) from error
            raise

    def check_out(self, out: object) -> None:
        raise TypeError("cannot be given, since the result is a JAX array, which is immutable")

    def has_64_bits(self) -> bool:
        return bool(self.jax.config.jax_enable_x64)

    def adopt(self, result: Any) -> object:
        jax, sharding = self.jax, self.array.sharding
        (device,) = sharding.device_set
        home = jax.sharding.SingleDeviceSharding(device, memory_kind=sharding.memory_kind)
        # On a GPU, JAX may let go of foreign memory while kernels that read it are still queued.
        # So it gets a copy in its own pool, and ours is kept until that is made.
        is_shared = self.ordinal is None
        try:
            # An array that a traced function closes over has values, and so has its result.
            with jax.ensure_compile_time_eval():
                adopted = jax.device_put(jax.dlpack.from_dlpack(result), home, may_alias=is_shared)
            return adopted.block_until_ready()
        except (RuntimeError, ValueError) as error:
            if "RESOURCE_EXHAUSTED" in str(error):
                raise MemoryError(str(error)) from error
            raise
