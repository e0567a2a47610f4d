-- Launches the kernel of `dma_tiles.c`.
dbg:launch("tiles", { 0 })
