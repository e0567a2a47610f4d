-- Templates, JSON and files. The argument is an empty folder.
local t = require("t")

local data = { name = "a<b", rows = { { n = 1 }, { n = 2.5 } }, tensor = ks.tensor("u8", 2, 7) }
t.show("json", { data, "\"\n", 1.0 / 0.0, true })
print(ks.json({ list = { 1 } }, { pretty = true }))
print(ks.render("{{ name }}:{% for row in rows %} {{ row.n }}{% endfor %} {{ tensor.values }}", data))
local page = ks.args()[1] .. "/new/page.html"
ks.write_file(page, "old")
ks.write_file(page, "<p>{{ name }}</p>")
print(ks.render(page, data))
local file = ks.args()[1] .. "/data.json"
ks.write_file(file, '\u{feff}{ "list": [1, 2.0, "é", true], "none": null, "wide": 18446744073709551615 }')
t.show("read back", ks.read_json(file))
t.attempt("no JSON", function() return ks.read_json(ks.here("t.lua")) end)
t.attempt("undefined name", function() return ks.render("{{ nme }}", data) end)
t.attempt("a function", function() return ks.json(function() return 1 end) end)
t.show("here", ks.here("x.elf"))
ks.assert(0, "zero is not false")
t.attempt("assert", function() return ks.assert(false, { got = 1 }) end)
t.attempt("exit code", function() return ks.exit(256) end)
ks.exit()
print("not reached")
