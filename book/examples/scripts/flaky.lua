local expected = ks.tensor("f32", { 2, 512 }, function(i) return 2 * i end)

local found = ks.hunt("flaky", {
  setup = function(seed)
    local dbg = ks.load(ks.here("../twice/twice.elf"), { cores = 2, seed = seed })
    local x = dbg:input("x", ks.tensor("f32", { 2, 512 }, function(i) return i end))
    dbg:launch("twice", { x, dbg:output("z", "f32", { 2, 512 }), 512 })
    return dbg
  end,
  check = function(dbg) return ks.compare(dbg:outputs()[1], expected) end,
  seeds = 500,
})
print(found.text)
