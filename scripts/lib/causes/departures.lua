-- Beside a run that is right: which line first makes a value that the right run does not, from operands that both have?

local Case = require("kscript.causes.case")
local edits = require("kscript.causes.edits")
local lines = require("kscript.causes.lines")
local report = require("kscript.hunts.report")

---If more than this share of the lines have another text in the right run, its sources are not those that it was built
---from.
local MAX_NEW_SHARE = 0.5
---A value from here on is more likely an address than a number.
local POINTERS = 1 << 32

---@param site table
---@return string
local function text_key(site) return ("%s\n%s"):format(site.func, site.source or site.line) end

---Describes an instruction apart from its registers, and from what depends on the program's layout.
---@param site table
---@param has_slots boolean Whether to keep the offsets of stack slots.
---@return string
local function code_key(site, has_slots)
  local operation = site.operation or ""
  local is_slot = site.rs1 == "x2" or site.rs1 == "x8"
  local is_layout = operation:find("^[bj]") or operation == "auipc" or site.is_after_auipc or is_slot and not has_slots
  return ("%s %s %s"):format(site.column, operation, not is_layout and site.immediate or "")
end

---Returns the code of each line as a set, by the line's text.
---@param sites table[]
---@param has_slots boolean
---@return table<string, table<string, table>>
local function code_by_line(sites, has_slots)
  local code, upper_parts = {}, {}
  for _, site in ipairs(sites) do
    site.is_after_auipc = upper_parts[site.rs1]
    if site.rd then upper_parts[site.rd] = site.operation == "auipc" end
    if site.line and site.rd ~= "x2" and not (site.operation or ""):find("^j") then
      code[text_key(site)] = code[text_key(site)] or {}
      code[text_key(site)][code_key(site, has_slots)] = site
    end
  end
  return code
end

---Lists the lines that both runs have, but with other code. Each comes with a site, and with whether it has an
---instruction at a column at which the right run has none.
---@param sites table[]
---@param good_sites table[]
---@param has_slots boolean
---@return { site: table, has_new_column: boolean, is_only_lacking: boolean }[]
local function recompiled_lines(sites, good_sites, has_slots)
  local good, found = code_by_line(good_sites, has_slots), {}
  for key, code in pairs(code_by_line(sites, has_slots)) do
    local columns, differs, new, any, has_new_column = {}, false, nil, nil, false
    for instruction, site in pairs(good[key] or {}) do
      columns[site.column or 0], differs = true, differs or not code[instruction]
    end
    for instruction, site in pairs(good[key] and code or {}) do
      any = (not any or site.address < any.address) and site or any
      if not good[key][instruction] then new = (not new or site.address < new.address) and site or new end
      has_new_column = has_new_column or not columns[site.column or 0]
    end
    if new or differs then
      table.insert(found, { site = new or any, has_new_column = has_new_column, is_only_lacking = not new })
    end
  end
  table.sort(found, function(a, b) return a.site.address < b.site.address end)
  return found
end

---Suspects the lines whose code differs, the more strongly the fewer they are.
---@param case Case
---@param good_sites table[]
---@return Suspect[]
local function by_code(case, good_sites)
  local found, with_slots = recompiled_lines(case.sites, good_sites, false),
    recompiled_lines(case.sites, good_sites, true)
  if #with_slots <= #found + 1 then found = with_slots end
  local suspects, total = {}, 0
  local function weight(line) return line.is_only_lacking and 1 or line.has_new_column and 3 or 2 end
  for _, line in ipairs(found) do total = total + weight(line) end
  for index, line in ipairs(found) do
    suspects[index] = {
      site = line.site, kind = case:kind_of(line.site), score = 85 * math.sqrt(weight(line) / total),
      basis = "code", message = "the good build has other code for this line",
    }
  end
  return suspects
end

---Finds a transfer that gives data to the right run of the same build, and none to the wrong one.
---@param case Case
---@param good_sites table[]
---@return Suspect?
local function late_transfer(case, good_sites)
  for _, site in ipairs(good_sites) do
    local own = case.site_at[site.address]
    if site.operation == "ecall" and site.data and #site.feeders + #site.choosers > 0 and own and not own.data then
      local message = "the wrong run uses this transfer's destination before it has landed: wait for its tag first"
      return { site = case:own(own) or site, kind = "dma-race", score = 70, message = message }
    end
  end
end

---@param sites table[]
---@param key fun(site: table): string
---@return table<string, table>
local function index_by(sites, key)
  local found = {}
  for _, site in ipairs(sites) do
    if site.line then found[key(site)] = found[key(site)] or site end
  end
  return found
end

---@param case Case
---@return Suspect[]
return function(case)
  if not case.good then return {} end
  local good = case:right_slice()
  local good_sites = good:sites()
  lines.correct(good_sites)
  local late = case.has_race and late_transfer(case, good_sites)
  if late then return { late } end
  local good_lines, good_places = index_by(good_sites, text_key), index_by(good_sites, Case.line_key)
  local count, new_lines = 0, {}
  for key, site in pairs(index_by(case.sites, text_key)) do
    count = count + 1
    if not good_lines[key] then table.insert(new_lines, site) end
  end
  table.sort(new_lines, function(a, b) return a.address < b.address end)
  local by_line = #new_lines <= MAX_NEW_SHARE * count

  ---Returns whether the right run has another text on this site's line, as against not having run the line.
  local function is_rewritten(site)
    if not by_line or good_lines[text_key(site)] then return false end
    local text = report.source(case.good.dbg, site.file, site.line)
    return not text or text ~= site.source
  end
  local function rewording(site)
    for _, other in pairs(good_places) do
      local is_in_its_place = other.line == site.line and other.func == site.func and other.source
      if is_in_its_place then return ("the good build has `%s` here"):format(other.source) end
    end
    return "the good build does not have this line"
  end

  local suspects, seen = {}, {}
  local function add(suspect)
    local key = Case.line_key(suspect.site)
    if not seen[key] then table.insert(suspects, suspect) end
    if not seen[key] or suspect.score > seen[key].score then
      seen[key] = seen[key] or suspect
      for field, value in pairs(suspect) do seen[key][field] = value end
    end
  end
  for _, departure in ipairs(case.slice:departures(good, { by_line = by_line })) do
    local site = case.site_at[departure.address]
    local score = 30 + (departure.reaches and 20 or 0) - 2 * math.min(#suspects, 5)
    local what = site.width == 1 and "this goes another way" or "this gives " .. report.number(departure.value)
    local message = what .. (site.width == 1 and " than in the good run" or ", which it never does in the good run")
    if is_rewritten(site) then score, message = 100 + (departure.reaches and 10 or 0), rewording(site) end
    -- Saved registers and pointers into the stack or the heap may differ between correct builds.
    local is_incidental = edits.is_plumbing(site) or not site.data and departure.value >= POINTERS
    if is_rewritten(site) or not is_incidental then
      local kind = case:kind_of(site)
      add({ site = site, kind = kind, score = score, message = message, core = departure.core, time = departure.time })
    end
  end
  for _, site in ipairs(new_lines) do
    if is_rewritten(site) then
      add({ site = site, kind = case:kind_of(site), score = 95, message = rewording(site) })
    end
  end
  for _, suspect in ipairs(by_line and by_code(case, good_sites) or {}) do table.insert(suspects, suspect) end
  return suspects
end
