-- Beside an element that is right: which lines does only the wrong one pass through, and which only the right one?

local Case = require("kscript.causes.case")
local lines = require("kscript.causes.lines")
local report = require("kscript.hunts.report")

---A right element is sought this far from the wrong one.
local MAX_DISTANCE = 4096
---If the wrong element has more lines of its own than this, the two just take different ways.
local MAX_LINES = 4

---Returns the nearest element that is right, and that is not so just by being 0.
---@param case Case
---@return integer?
local function nearest_right(case)
  local actual = case.slice.buffer:read()
  for distance = 1, MAX_DISTANCE do
    for _, index in ipairs({ case.slice.index - distance, case.slice.index + distance }) do
      local value = index >= 0 and index < actual.count and actual:get(index)
      if value and value ~= 0 and case:is_right(value, case.all_expected:get(index)) then return index end
    end
  end
end

---Lists a site of each line that gives data to one slice and not to another, the latest first.
---@param sites table[]
---@param others table[]
---@return table[]
local function only_in(sites, others)
  local seen, found = {}, {}
  for _, site in ipairs(others) do seen[Case.line_key(site)] = seen[Case.line_key(site)] or site.data end
  for _, site in ipairs(sites) do
    if site.data and site.line and not seen[Case.line_key(site)] then
      seen[Case.line_key(site)] = true
      table.insert(found, site)
    end
  end
  table.sort(found, function(a, b) return a.latest > b.latest end)
  return found
end

---@param case Case
---@return Suspect[]
return function(case)
  local index = case.all_expected and not case.neighbour and not case.slice.cut and nearest_right(case)
  if not index then return {} end
  local right, name = case.dbg:slice(case.slice.buffer, index), report.element(case.slice.buffer, index)
  local right_sites, suspects = right:sites(), {}
  lines.correct(right_sites)
  local own, skipped = only_in(case.sites, right_sites), only_in(right_sites, case.sites)
  if right.cut or #own > MAX_LINES then return {} end
  for rank, site in ipairs(own) do
    local message = ("the wrong element passes through this line, and `%s`, which is right, does not"):format(name)
    table.insert(suspects, { site = site, kind = "operand", score = 45 - rank, message = message })
  end
  local loop = #own == 0 and skipped[1] and lines.loops_around(case.dbg, skipped[1])[1]
  if loop then
    table.insert(suspects, {
      site = loop, kind = "dropped-work", score = 66, is_symptom = true,
      message = ("this loop takes `%s`, which is right, through line %d, and leaves out the wrong element")
        :format(name, skipped[1].line),
    })
  end
  return suspects
end
