// Adds two f16 tensors. Each core streams its share through double-buffered local tiles.
// build: add_custom.elf
#include <kscript.h>

using half = _Float16;

constexpr int TILE_LENGTH = 128, BUFFER_COUNT = 2;

KS_LOCAL half xTiles[BUFFER_COUNT][TILE_LENGTH];
KS_LOCAL half yTiles[BUFFER_COUNT][TILE_LENGTH];
KS_LOCAL half zTiles[BUFFER_COUNT][TILE_LENGTH];

class KernelAdd {
 public:
  KernelAdd(const half *x, const half *y, half *z, int blockLength)
      : xGm(x + ks_core_id() * blockLength),
        yGm(y + ks_core_id() * blockLength),
        zGm(z + ks_core_id() * blockLength),
        tileCount(blockLength / TILE_LENGTH) {}

  void Process() {
    CopyIn(0);
    for (int progress = 0; progress < tileCount; progress++) {
      if (progress + 1 < tileCount) CopyIn(progress + 1);
      Compute(progress);
      CopyOut(progress);
    }
    for (int slot = 0; slot < BUFFER_COUNT; slot++) ks_dma_wait(OUT + slot);
  }

 private:
  enum Tag { IN = 0, OUT = BUFFER_COUNT };

  void CopyIn(int progress) {
    int slot = progress % BUFFER_COUNT;
    ks_dma(xTiles[slot], xGm + progress * TILE_LENGTH, sizeof xTiles[slot], IN + slot);
    ks_dma(yTiles[slot], yGm + progress * TILE_LENGTH, sizeof yTiles[slot], IN + slot);
  }

  void Compute(int progress) {
    int slot = progress % BUFFER_COUNT;
    ks_dma_wait(IN + slot);
    ks_dma_wait(OUT + slot);
    half *xLocal = xTiles[slot], *yLocal = yTiles[slot], *zLocal = zTiles[slot];
    for (size_t done = 0, vl; done < TILE_LENGTH; done += vl) {
      vl = __riscv_vsetvl_e16m1(TILE_LENGTH - done);
      vfloat16m1_t x = __riscv_vle16_v_f16m1(xLocal + done, vl);
      vfloat16m1_t y = __riscv_vle16_v_f16m1(yLocal + done, vl);
      __riscv_vse16(zLocal + done, __riscv_vfadd(x, y, vl), vl);
    }
  }

  void CopyOut(int progress) {
    int slot = progress % BUFFER_COUNT;
    ks_dma(zGm + progress * TILE_LENGTH, zTiles[slot], sizeof zTiles[slot], OUT + slot);
  }

  const half *xGm, *yGm;
  half *zGm;
  int tileCount;
};

KS_KERNEL void add_custom(const half *x, const half *y, half *z, int blockLength) {
  KernelAdd op(x, y, z, blockLength);
  op.Process();
}
