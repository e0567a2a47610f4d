local dbg = ks.load(ks.here("board.elf"))
-- ANCHOR: hooks
-- A UART.
dbg:peripheral(0x10000000, 1, { write = function(hook) hook:output(hook.value) end })

-- A halt instruction, with the exit code in rs1.
dbg:instruction(0x707f, 0x000b, function(hook) hook:exit(hook.rs1) end)

-- A DMA instruction that copies 16 bytes from rs2 to rs1, and waits.
dbg:instruction(0x707f, 0x100b, function(hook)
  hook:dma(hook.rs1, hook.rs2, 16, 0)
  hook:dma_wait(0)
end)
-- ANCHOR_END: hooks
local stop = dbg:resume()
print(dbg:stdout() .. stop.message)
