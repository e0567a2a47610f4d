local dbg = ks.load("tests/kernels/board.elf", {
  cores = 2, vl = "smallest", args = { "two words" }, environment = { NAME = "value" }, stdin = "in:",
  mounts = { ["/data"] = "tests/kernels" }, copy_on_write = true,
  memory = {
    { name = "shared", address = 0x60000000, size = 4096 },
    { address = 0x70000000, size = 64, per_core = true },
  },
})
dbg:copy_on_write()
ks.assert(dbg:read_file("/data/board.c"):sub(1, 2) == "//")
dbg:peripheral(0x50000000, 8, {
  read = function(hook) return hook.offset == 4 and 0x40200000 or 0x1fe end,
  write = function(hook) print(("write %d %d %x"):format(hook.offset, hook.size, hook.value)) end,
})
dbg:csr(0x7c0, { read = function() return 8 end, write = function(hook) print("csr " .. hook.value) end })
dbg:instruction(0x7f, 0x0b, function(hook)
  local kind = hook.word >> 12 & 7
  if kind == 0 then return hook.rs1 + hook.rs2 end
  if kind == 1 then
    hook:dma(hook.rs1, hook.rs2, 4, 7)
    hook:dma_2d(hook.rs1 + 4, 8, hook.rs2 + 12, -4, 4, 2, 7)
  end
  if kind == 2 then hook:dma_wait(7) end
  if kind == 3 then hook:signal(hook.rs1) end
  if kind == 4 then hook:barrier() end
  if kind == 5 then hook:wait(hook.rs1) end
  if kind == 6 then
    hook:output(("core %d, %s"):format(hook.core, hook.pc == dbg:register("pc")))
    hook:output(33)
    hook:exit(hook.rs1)
    print((pcall(hook.barrier, hook)))
  end
end)
print(dbg:resume().message)
print(dbg:stdout())
