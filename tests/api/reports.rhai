// Templates, JSON and files. The argument is an empty folder.
import "t" as t;

let data = #{ name: "a<b", rows: [#{ n: 1 }, #{ n: 2.5 }], tensor: ks::tensor("u8", 2, 7) };
t::show("json", [data, "\"\n", 1.0 / 0.0, true]);
print(ks::json(#{ list: [1] }, #{ pretty: true }));
print(ks::render("{{ name }}:{% for row in rows %} {{ row.n }}{% endfor %} {{ tensor.values }}", data));
let page = ks::args()[0] + "/new/page.html";
ks::write_file(page, "old");
ks::write_file(page, "<p>{{ name }}</p>");
print(ks::render(page, data));
let file = ks::args()[0] + "/data.json";
ks::write_file(file, "\ufeff" + `{ "list": [1, 2.0, "é", true], "none": null, "wide": 18446744073709551615 }`);
t::show("read back", ks::read_json(file));
t::attempt("no JSON", || ks::read_json(ks::here("t.lua")));
t::attempt("undefined name", || ks::render("{{ nme }}", data));
t::attempt("a function", || ks::json(|| 1));
t::show("here", ks::here("x.elf"));
ks::assert(0, "zero is not false");
t::attempt("assert", || ks::assert(false, #{ got: 1 }));
t::attempt("exit code", || ks::exit(256));
ks::exit();
print("not reached");
