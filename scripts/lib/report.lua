-- Arranges the results of `kscript test --json` for a report's template. It knows no output format.
local report = {}

---@class Case One of the file's `cases`, which has more fields.
---@field file string
---@field name string
---@field test string? Missing for a script that failed before its cases could be listed.
---@field parameters table<string, any>
---@field ok boolean
---@field id integer? Its number in the report.

---@class Grid A sweep, with one parameter across and each combination of the others down.
---@field across string
---@field down string[]
---@field columns string[]
---@field rows { labels: string[], cells: ({ id: integer, name: string, ok: boolean }|false)[] }[]

---@class Test
---@field file string
---@field name string
---@field cases Case[]
---@field grid Grid?

---Spells out the control characters in all of a value's strings and keys, but for tabs and line breaks.
---@generic T
---@param value T
---@return T
function report.tame(value)
  local function spell(letter) return ("\\u{%x}"):format(utf8.codepoint(letter)) end
  if type(value) == "string" then
    return (value:gsub("\r\n", "\n"):gsub("[\0-\8\11-\31\127]", spell):gsub("\194[\128-\159]", spell))
  end
  if type(value) ~= "table" then return value end
  local tamed = {}
  for key, item in pairs(value) do tamed[report.tame(key)] = report.tame(item) end
  return tamed
end

---Groups items by a key, in the order in which the keys first come.
---@generic T
---@param items T[]
---@param key fun(item: T): string
---@return T[][]
local function grouped(items, key)
  local groups, by_key = {}, {}
  for _, item in ipairs(items) do
    local name = key(item)
    if not by_key[name] then
      by_key[name] = {}
      table.insert(groups, by_key[name])
    end
    table.insert(by_key[name], item)
  end
  return groups
end

local function append(list, more) table.move(more or {}, 1, #(more or {}), #list + 1, list) end

local function label(value) return type(value) == "string" and value or ks.json(value) end

---A parameter's values: numbers by size, and then the rest by their text. Shards come in no order.
---@param cases Case[]
---@param name string
---@return { name: string, labels: string[], position: table<string, integer> }
local function axis(cases, name)
  local values, result = {}, { name = name, labels = {}, position = {} }
  for index, group in ipairs(grouped(cases, function(case) return label(case.parameters[name]) end)) do
    local value = group[1].parameters[name]
    values[index] = { size = math.type(value) and value or math.huge, label = label(value) }
  end
  table.sort(values, function(a, b) return a.size < b.size or a.size == b.size and a.label < b.label end)
  for index, value in ipairs(values) do result.labels[index], result.position[value.label] = value.label, index end
  return result
end

---@param cases Case[]
---@return Grid?
local function grid(cases)
  local axes = {}
  for name in pairs(cases[1].parameters) do table.insert(axes, axis(cases, name)) end
  table.sort(axes, function(a, b) return #a.labels < #b.labels or #a.labels == #b.labels and a.name < b.name end)
  local across = table.remove(axes)
  if not across then return nil end
  local function position(case, on) return on.position[label(case.parameters[on.name])] end
  local function row_key(case)
    local key = ""
    for _, on in ipairs(axes) do key = key .. ("%09d"):format(position(case, on)) end
    return key
  end

  local result = { across = across.name, columns = across.labels, down = {}, rows = {} }
  for index, on in ipairs(axes) do result.down[index] = on.name end
  for _, group in ipairs(grouped(cases, row_key)) do
    local row = { key = row_key(group[1]), labels = {}, cells = {} }
    for index, on in ipairs(axes) do row.labels[index] = on.labels[position(group[1], on)] end
    for index in ipairs(across.labels) do row.cells[index] = false end
    for _, case in ipairs(group) do
      row.cells[position(case, across)] = { id = case.id, name = case.name, ok = case.ok }
    end
    table.insert(result.rows, row)
  end
  table.sort(result.rows, function(a, b) return a.key < b.key end)
  return result
end

---The cases of all the files, and their findings: once for each kind and place, with the `cases` that gave it.
---@param paths string[]
---@return Case[] cases, table[] findings
function report.read(paths)
  local all, found, cases, findings = {}, {}, {}, {}
  for _, path in ipairs(paths) do
    local results = report.tame(ks.read_json(path))
    ks.assert(type(results) == "table" and results.version == 1, ("`%s` is not from `--json`"):format(path))
    append(all, results.cases)
    append(found, results.findings)
  end
  -- Every shard reports a script that is broken.
  for id, same in ipairs(grouped(all, function(case) return ks.json({ case.file, case.name }) end)) do
    table.sort(same, function(a, b) return b.ok and not a.ok end)
    cases[id], same[1].id = same[1], id
  end
  local function place(it)
    return ks.json({ it.kind, it.path or it.file, it.line or { it.func, it.pc }, not it.allowed })
  end
  for index, same in ipairs(grouped(found, place)) do
    local givers = {}
    for _, finding in ipairs(same) do append(givers, finding.cases) end
    findings[index], same[1].cases = same[1], givers
  end
  return cases, findings
end

---@param cases Case[]
---@return Test[]
function report.tests(cases)
  local tests = {}
  for index, own in ipairs(grouped(cases, function(case) return ks.json({ case.file, case.test }) end)) do
    tests[index] = { file = own[1].file, name = own[1].test or own[1].name, cases = own, grid = grid(own) }
  end
  return tests
end

return report
