-- Launches the kernel on so many elements, and gives the debugger, the output and what that should hold.
-- With clang and lld installed, load "kernel.c" in place of the ELF, and each run builds what you have changed.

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
