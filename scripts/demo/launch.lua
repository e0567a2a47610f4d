-- Launches the kernel on `count` elements. Returns the debugger, the output buffer and the expected output.
-- If clang and lld are installed, you can load "kernel.c" instead of the ELF. Each run then builds your changes.

---@param count integer
---@param options ks.LoadOptions
---@return ks.Debugger dbg, ks.Buffer z, ks.Tensor expected
return function(count, options)
  local dbg = ks.load(ks.here("kernel.elf"), options)
  local x = dbg:input("x", ks.tensor("f32", count, function(i) return i end))
  local y = dbg:input("y", ks.tensor("f32", count, function(i) return 1000 * i end))
  local z = dbg:output("z", "f32", count)
  dbg:launch("axpy", { 2, x, y, z, count })
  return dbg, z, ks.tensor("f32", count, function(i) return 1002 * i end)
end
