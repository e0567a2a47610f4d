-- Stores four bytes that are not UTF-8. The file `byte` chooses them.
ks.test("pixels", function()
  local bytes = string.char(tonumber(io.lines(ks.here("byte"))(), 16)):rep(4)
  ks.snapshot("pixels", bytes)
end)
