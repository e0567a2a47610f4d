-- Arranges the results of `kscript test --json` for a report's template. It knows no output format.
local report = {}

---@class Case One of the file's `cases`, which has more fields.
---@field file string
---@field name string
---@field test string? The test's name. It is missing if the script failed before its cases could be listed.
---@field parameters table<string, any>
---@field ok boolean
---@field warnings string[]?
---@field id integer? The case's number in the report.

---@class Grid A sweep as a table, with a column for each value of one parameter and a row for each mix of the others.
---@field across string The parameter of the columns.
---@field down string[] The parameters of the rows.
---@field columns string[]
---@field rows { labels: string[], cells: ({ id: integer, name: string, ok: boolean }|false)[] }[]

---@class Test
---@field file string
---@field name string
---@field cases Case[]
---@field grid Grid?

---Returns a copy of a value with the control characters in its strings and keys escaped. Tabs and line breaks stay.
---@generic T
---@param value T
---@return T
function report.escape_controls(value)
  if type(value) == "string" then
    local function escape(character) return ("\\u{%x}"):format(utf8.codepoint(character)) end
    local text = value:gsub("\r\n", "\n")
    text = text:gsub("[\0-\8\11-\31\127]", escape)
    text = text:gsub("\194[\128-\159]", escape) -- These are the C1 controls, in UTF-8.
    return text
  end
  if type(value) ~= "table" then return value end
  local copy = {}
  for key, item in pairs(value) do copy[report.escape_controls(key)] = report.escape_controls(item) end
  return copy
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

local function append(list, more)
  for _, item in ipairs(more or {}) do table.insert(list, item) end
end

local function label(value) return type(value) == "string" and value or ks.json(value) end

---Lists the values that one parameter takes. They are sorted, since shards may come in any order: first the numbers by
---size, and then the other values by their text.
---@param cases Case[]
---@param name string
---@return { name: string, labels: string[], position: table<string, integer> }
local function axis(cases, name)
  local values, result = {}, { name = name, labels = {}, position = {} }
  for index, group in ipairs(grouped(cases, function(case) return label(case.parameters[name]) end)) do
    local value = group[1].parameters[name]
    values[index] = { size = math.type(value) and value or math.huge, label = label(value) }
  end
  table.sort(values, function(a, b)
    if a.size ~= b.size then return a.size < b.size end
    return a.label < b.label
  end)
  for index, value in ipairs(values) do
    result.labels[index] = value.label
    result.position[value.label] = index
  end
  return result
end

---Lays out one test's cases as a grid. The parameter with the most values goes across. Returns nil if the test has no
---parameters.
---@param cases Case[]
---@return Grid?
local function grid(cases)
  local axes = {}
  for name in pairs(cases[1].parameters) do table.insert(axes, axis(cases, name)) end
  table.sort(axes, function(a, b)
    if #a.labels ~= #b.labels then return #a.labels < #b.labels end
    return a.name < b.name
  end)
  local across = table.remove(axes)
  if not across then return nil end
  local function position(case, on) return on.position[label(case.parameters[on.name])] end
  -- The positions are padded, so that sorting the keys as text sorts the rows.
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

---Reads and merges JSON files of results. Findings of one kind at one place become one finding, whose `cases` lists
---every case that gave it.
---@param paths string[]
---@return Case[] cases, table[] findings
function report.read(paths)
  local all_cases, all_findings = {}, {}
  for _, path in ipairs(paths) do
    local results = report.escape_controls(ks.read_json(path))
    ks.assert(type(results) == "table" and results.version == 1, ("`%s` is not from `--json`"):format(path))
    append(all_cases, results.cases)
    append(all_findings, results.findings)
  end

  -- A case can be in several files, since every shard reports a broken script. Keep one copy, a failed one if any.
  local cases = {}
  for id, copies in ipairs(grouped(all_cases, function(case) return ks.json({ case.file, case.name }) end)) do
    table.sort(copies, function(a, b) return b.ok and not a.ok end)
    cases[id] = copies[1]
    cases[id].id = id
  end

  local function place(it)
    return ks.json({ it.kind, it.path or it.file, it.line or { it.func, it.pc }, not it.allowed })
  end
  local findings = {}
  for index, copies in ipairs(grouped(all_findings, place)) do
    local their_cases = {}
    for _, finding in ipairs(copies) do append(their_cases, finding.cases) end
    findings[index] = copies[1]
    findings[index].cases = their_cases
  end
  return cases, findings
end

---Lists the warnings of all the cases, each once.
---@param cases Case[]
---@return string[]
function report.warnings(cases)
  local all, distinct = {}, {}
  for _, case in ipairs(cases) do append(all, case.warnings) end
  for index, copies in ipairs(grouped(all, tostring)) do distinct[index] = copies[1] end
  return distinct
end

---Groups cases by the test that they belong to.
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
