-- Does one small change to one instruction make the values right? Each change is tried in a run of its own.

local Case = require("kscript.causes.case")
local edits = require("kscript.causes.edits")
local lines = require("kscript.causes.lines")
local report = require("kscript.hunts.report")

---All the trials for one number may take this many instructions. Starting a trial counts as the second number.
local BUDGET, START_COST = 1500000000, 100000
---No trial is made unless this many fit in the budget.
local MIN_TRIALS = 16
---The search for a constant's right value takes this many steps.
local SOLVING_STEPS = 4
---A cure is conclusive only if it has made this many elements right.
local MIN_CURED = 2
---A cure loses a point for each percent by which its run is longer than another cure's, up to this many points.
local NEEDLESS_WORK = 6
local FLOATS = { [16] = { "f16", "i16" }, [32] = { "f32", "i32" }, [64] = { "f64", "i64" } }

---@class Workshop Runs the trials of one case.
---@field case Case
---@field start integer The time at which the trials start.
---@field budget number The instructions that are left.
---@field early integer? A time well before the run's end, by which the number has long been stored.
---@field cured table<string, Suspect> The best cure of each line.
local Workshop = {}
Workshop.__index = Workshop

---@param case Case
---@return Workshop?
function Workshop.open(case)
  local first, latest = math.maxinteger, 0
  for _, site in ipairs(case.sites) do
    if site.uses > 0 then first, latest = math.min(first, site.time), math.max(latest, site.latest) end
  end
  local launch = case.dbg:launched()
  if latest == 0 or not launch then return nil end
  local start, finish = math.min(first, launch.time), case.dbg:time()
  local early = latest + (latest - start) // 4 + 1000
  local workshop = setmetatable({ case = case, start = start, budget = BUDGET, cured = {} }, Workshop)
  workshop.early = not case.neighbour and early - start < (finish - start) // 2 and early or nil
  if MIN_TRIALS * ((workshop.early or finish) - start) > BUDGET then return nil end
  -- A run that was steered from outside may not repeat, and then no trial says anything about it.
  local unchanged = workshop:run({}, workshop.early)
  return unchanged.ending ~= "failed" and ks.json(unchanged.value) == ks.json(case.slice.value) and workshop or nil
end

---@param changes table[]
---@param stop_at integer?
---@return table? outcome
function Workshop:run(changes, stop_at)
  local case = self.case
  local expected = not stop_at and case.all_expected or nil
  local outcome = case.slice:trial(changes, {
    stop_at = stop_at, expected = expected, rtol = case.rtol, atol = case.atol,
  })
  if outcome then self.budget = self.budget - outcome.cost - START_COST end
  return outcome
end

---Tries an edit on some copies of an instruction, and records it if it cures.
---@param sites table[]
---@param edit Edit
---@return number? value What the number comes to.
function Workshop:try(sites, edit)
  local case, changes = self.case, {}
  for index, site in ipairs(sites) do
    changes[index] = edit.change(site)
    changes[index].address = site.address
  end
  if edit.second_change then
    edit.second_change.address = edit.second_change.address or sites[1].address
    table.insert(changes, edit.second_change)
  end
  local outcome = self:run(changes, self.early)
  if not outcome or outcome.ending == "failed" then return nil end
  if not case.neighbour and not case:is_right(outcome.value) then return outcome.value end
  outcome = self.early and self:run(changes) or outcome
  if outcome.ending == "done" and (outcome.mismatches or 0) == 0 then self:record(sites[1], edit, outcome) end
  return outcome.value
end

---@param site table
---@param edit Edit
---@param outcome table
function Workshop:record(site, edit, outcome)
  local case = self.case
  local stating = edit.stated and lines.stating(case, site, edit.stated)
  local is_stated, is_elsewhere = not edit.stated or stating == site, stating and stating ~= site
  local result = case.all_expected and ("all %d elements are right"):format(case.all_expected.count)
    or ("the value is %s, as expected"):format(report.number(outcome.value))
  local text = edit.text
  if edit.is_single and outcome.instruction then
    text = ("%s (`%s` for `%s`)"):format(text, outcome.instruction:gsub(" *#.*", ""):gsub("%s+", " "), site.instruction)
  end
  -- Many changes give one number by chance.
  local is_telling = (case.mismatches or 1) >= MIN_CURED
  local score = (is_telling and 62 or 30) + edit.weight + (site.uses > 0 and 1 or 0)
  local function keep(place, own_score)
    local key = Case.line_key(place)
    if self.cured[key] and self.cured[key].score >= own_score then return end
    self.cured[key] = {
      site = place, kind = edit.kind or case:kind_of(site), message = ("%s, %s"):format(text, result),
        score = own_score,
      is_cure = true, is_conclusive = is_telling and is_stated and edit.weight >= 7, length = outcome.time,
    }
  end
  -- A constant that its line does not state has a name, or was worked out from another line's.
  keep(site, is_stated and score or score - 5)
  -- Too many lines state 0 and 1 for that to tell anything.
  if is_elsewhere then keep(stating, score - (math.abs(edit.stated[#edit.stated]) > 1 and 4 or 6)) end
end

---Converts between a float and its bits, or back with the dtypes in the other order.
---@param value number
---@param from string
---@param to string
---@return number
local function reinterpret(value, from, to) return ks.tensor(from, 1, value):view(to):get(0) end

---Lists the plain numbers near a float, as an author might have written them.
---@param value number
---@return number[]
local function plain_numbers(value)
  local inverse = math.floor(1 / value + 0.5)
  local list = { inverse ~= 0 and 1 / inverse or value }
  for digits = 1, 7 do table.insert(list, tonumber(("%." .. digits .. "g"):format(value))) end
  return list
end

---Seeks the value of a constant that makes the number right, by the secant method.
---@param sites table[]
---@param old number
---@param edit_for fun(new: number): Edit
function Workshop:solve(sites, old, edit_for)
  local case, is_float = self.case, math.type(old) == "float"
  local x0, y0, x1 = old, case.actual, is_float and (old == 0 and 1.0 or old * 2)
    or old + math.max(1, math.abs(old) // 2)
  for _ = 1, SOLVING_STEPS do
    local y1 = self:try(sites, edit_for(x1))
    if not y1 or self.cured[Case.line_key(sites[1])] then return end
    local x2 = y1 == y0 and x1 or x1 + (case.expected - y1) * (x1 - x0) / (y1 - y0)
    if x2 ~= x2 or math.abs(x2) >= 2 ^ 31 then return end
    x0, y0, x1 = x1, y1, is_float and x2 or math.floor(x2 + 0.5)
    if x1 == x0 then break end
  end
  for _, new in ipairs(is_float and x1 ~= 0 and plain_numbers(x1) or { x1, x1 + 1, x1 - 1 }) do
    self:try(sites, edit_for(new))
  end
end

---Tries other values for an instruction that puts a constant in a scalar register.
---@param sites table[]
function Workshop:solve_constant(sites)
  local site = sites[1]
  local function edit_for(old, new, amount)
    return {
      weight = 8, stated = { old, 1 / old },
        text = ("with %s in place of the constant %s"):format(report.number(new), report.number(old)),
      change = function() return { add = amount } end,
    }
  end
  -- Unoptimised code stores a float constant from an integer register.
  local float = (site.rd:find("^f") or site.operation == "lui" and site.width == 32) and FLOATS[site.width]
  if float and math.type(site.value) == "integer" then
    local old = reinterpret(site.value, float[2], float[1])
    local function float_edit(new)
      local bits, mask = reinterpret(new, float[1], float[2]), -1 >> 64 - site.width
      return edit_for(old, reinterpret(bits, float[2], float[1]), (bits & mask) - (site.value & mask))
    end
    for _, new in ipairs({ old / 2, -old, 0.0, 1.0 }) do
      if new ~= old then self:try(sites, float_edit(new)) end
    end
    if math.abs(old) < math.huge then self:solve(sites, old, float_edit) end
  elseif site.immediate and site.operation ~= "lui" then
    self:solve(sites, site.immediate, function(new) return edits.shifted(site, new - site.immediate, 8) end)
  end
end

---Returns whether an instruction brings a constant of its line into the data.
---@param case Case
---@param site table
---@return boolean
local function is_stated_constant(case, site)
  if not site.data or not site.rd then return false end
  if site.operation == "lui" then return true end
  if not site.rd:find("^f") then
    return site.immediate ~= nil and not site.operation:find("^[lvc]") or site.operation:find("%.[vw]i$") ~= nil
  end
  for _, address in ipairs(site.feeders) do
    local feeder = case.site_at[address]
    if not feeder.rd or not feeder.rd:find("^x") then return false end
  end
  return site.constant
end

---Groups the copies that an optimiser has made of each instruction. The lines that are suspected come first, and those
---that give nothing to the slice come last.
---@param case Case
---@param suspects Suspect[]
---@return table[][] groups, table<string, table[]> by_function
local function groups_of(case, suspects)
  local suspicion, groups, known, by_function, is_used = {}, {}, {}, {}, {}
  for _, suspect in ipairs(suspects) do suspicion[Case.line_key(suspect.site)] = suspect.score end
  for _, site in ipairs(case.sites) do is_used[site.func or ""] = is_used[site.func or ""] or site.uses > 0 end
  for _, site in ipairs(case.sites) do
    if site.line and site.func and is_used[site.func] and not edits.is_plumbing(site) then
      local key = ("%s:%s %s %s"):format(Case.line_key(site), site.column, site.operation, site.rs1 == "x0")
      if not known[key] then
        known[key] = { rank = suspicion[Case.line_key(site)] or 0 }
        table.insert(groups, known[key])
      end
      table.insert(known[key], site.uses > 0 and 1 or #known[key] + 1, site)
      if site.uses > 0 and site.operation:find("^vl%dr") and #site.choosers == 1 then
        site.slot = case.site_at[site.choosers[1]].value
      end
      by_function[site.func] = by_function[site.func] or {}
      table.insert(by_function[site.func], site)
    end
  end
  local function rank(group) return group.rank + (group[1].uses > 0 and 1 or 0) end
  table.sort(groups, function(a, b) return rank(a) > rank(b) or rank(a) == rank(b) and a[1].address < b[1].address end)
  return groups, by_function
end

---@param group table[]
---@param neighbours table[]
---@param tier integer
function Workshop:try_group(group, neighbours, tier)
  local first = group[1]
  for _, edit in ipairs(edits.of(first, neighbours)) do
    if edit.tier == tier and not edit.is_single and self.budget > 0 then self:try(group, edit) end
  end
  for _, site in ipairs(group) do
    for _, edit in ipairs(site.uses > 0 and tier > 1 and edits.of(site, neighbours) or {}) do
      local is_due = edit.is_single and edit.tier == tier or not edit.is_single and #group > 1 and edit.tier + 1 == tier
      if is_due and self.budget > 0 then self:try({ site }, edit) end
    end
  end
  if tier == 1 and not self.case.neighbour and self.budget > 0 and is_stated_constant(self.case, first) then
    self:solve_constant(group)
  end
end

---@param case Case
---@param suspects Suspect[]
---@return Suspect[]
return function(case, suspects)
  local workshop = case.expected and not case.has_race and Workshop.open(case)
  if not workshop then return {} end
  local groups, by_function = groups_of(case, suspects)
  for tier = 1, case.all_expected and 3 or 2 do
    if tier == 3 and next(workshop.cured) then break end
    for _, group in ipairs(groups) do
      if workshop.budget > 0 then workshop:try_group(group, by_function[group[1].func], tier) end
    end
  end
  local cures, shortest = {}, math.huge
  for _, cure in pairs(workshop.cured) do shortest = math.min(shortest, cure.length) end
  for _, cure in pairs(workshop.cured) do
    -- A change that gets there with needless work only makes up for the mistake.
    cure.score = cure.score - math.min(NEEDLESS_WORK, 100 * (cure.length - shortest) / (shortest - workshop.start))
    cure.is_conclusive = cure.is_conclusive and workshop.budget > 0
    table.insert(cures, cure)
  end
  -- If changes to several lines each give one known number, that is chance, and tells nothing.
  if #cures > 1 and not case.all_expected then return {} end
  -- Of two equal cures, the earlier is more often the source, and the later only makes up for it.
  table.sort(cures, function(a, b)
    local a_time, b_time = a.site.time or math.maxinteger, b.site.time or math.maxinteger
    return a_time < b_time or a_time == b_time and Case.line_key(a.site) < Case.line_key(b.site)
  end)
  return cures
end
