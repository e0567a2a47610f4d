-- A common remainder idiom: the spare row's pointer aliases the real row, and is written first.
local source = os.tmpname() .. ".c"
ks.write_file(source, [[
void split(const int *in, int *out, int columns) {
  int *first = out, *second = columns > 1 ? out + 1 : out;
  *second = in[1];
  *first = in[0];
}
]])
ks.test("split", function()
  local dbg = ks.load(source, { flags = { "-O2" } })
  local out = dbg:output("out", "i32", 1)
  dbg:launch("split", { dbg:input("in", ks.tensor("i32", 1, 7), { slack = 16 }), out, 1 })
  dbg:resume()
  assert(out:read():get(0) == 7)
end)
