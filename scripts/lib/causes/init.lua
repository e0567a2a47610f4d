-- Finds the causes of a wrong number. Each of the other modules asks one question of the number's slice, and gives
-- suspects with scores. This module ranks them.

local Case = require("kscript.causes.case")
local arithmetic = require("kscript.causes.arithmetic")
local departures = require("kscript.causes.departures")
local findings = require("kscript.causes.findings")
local inputs = require("kscript.causes.inputs")
local lengths = require("kscript.causes.lengths")
local repair = require("kscript.causes.repair")
local siblings = require("kscript.causes.siblings")
local report = require("kscript.hunts.report")

local causes = {}

---@class Cause
---@field kind string
---@field message string
---@field file string?
---@field line integer?
---@field func string?
---@field source string? The text of that line.
---@field core integer
---@field time integer
---@field instruction string?
---@field proven boolean

---@class Suspect A line that one question points at.
---@field site table One of the slice's sites, or a finding's place.
---@field kind string
---@field message string
---@field score number How likely the line is to be at fault, from 0 to 100.
---@field is_cure boolean? Whether a change to this line was seen to give the right values.
---@field is_conclusive boolean? Whether that change was tried on enough values, and on all the other lines.
---@field is_symptom boolean? Whether the message says what goes wrong, and so should come before that of a cure.
---@field basis any What the suspicion rests on. Of one line's suspects with the same basis, only the best counts.
---@field core integer?
---@field time integer?

local MAX_CAUSES = 3
---A line gains this share of the score that each further question gives it.
local SUPPORT = 0.3
---A suspect is left out if its score is below this share of the first one's.
local CUTOFF = 0.35

---Merges the suspects of each line, and sorts the lines by their scores.
---@param suspects Suspect[]
---@return { best: Suspect, score: number, all: Suspect[] }[]
local function by_line(suspects)
  local lines, known = {}, {}
  for _, suspect in ipairs(suspects) do
    local key = Case.line_key(suspect.site)
    if not known[key] then
      known[key] = { all = {}, order = #lines }
      table.insert(lines, known[key])
    end
    table.insert(known[key].all, suspect)
  end
  for _, line in ipairs(lines) do
    local sum, highest, by_basis = 0, 0, {}
    for _, suspect in ipairs(line.all) do
      local counted = by_basis[suspect.basis] or 0
      by_basis[suspect.basis] = math.max(counted, suspect.score)
      sum, highest = sum + by_basis[suspect.basis] - counted, math.max(highest, suspect.score)
      -- A change that cures says most about a line, even if something else made the line likely.
      local best = line.best
      if not best or (suspect.is_cure or not best.is_cure) and suspect.score > best.score
        or suspect.is_cure and not best.is_cure then
        line.best = suspect
      end
    end
    line.score = highest + SUPPORT * (sum - highest)
  end
  table.sort(lines, function(a, b)
    if a.score ~= b.score then return a.score > b.score end
    return a.order < b.order
  end)
  return lines
end

---@param suspects Suspect[]
---@return Cause[]
local function rank(suspects)
  local lines, cured_lines = by_line(suspects), 0
  for _, line in ipairs(lines) do cured_lines = cured_lines + (line.best.is_cure and 1 or 0) end
  local ranked = {}
  for index, line in ipairs(lines) do
    if index > MAX_CAUSES or line.score < CUTOFF * lines[1].score then break end
    local best, site = line.best, line.best.site
    local message = best.message
    for _, other in ipairs(line.all) do
      if other.is_symptom and best.is_cure and message == best.message then
        message = other.message .. "; " .. message
      end
    end
    ranked[index] = {
      kind = best.kind, message = message, file = site.file, line = site.line, func = site.func,
      source = site.source, core = best.core or site.core or 0, time = best.time or site.time or 0,
      instruction = site.instruction,
      -- If changes to two lines both cure, the run cannot tell which one the author meant.
      proven = index == 1 and cured_lines == 1 and best.is_cure == true and best.is_conclusive == true,
    }
    if ranked[index].proven then break end
  end
  return ranked
end

---Finds at most three causes, the likeliest first.
---@param question Question
---@return Cause[] causes, string? shortfall What the search had to leave out.
function causes.find(question)
  local case = Case.new(question)
  if not case.neighbour and case:is_right(case.actual) then return {} end
  local suspects = {}
  -- Trials come last, since they first try the lines that are suspected already.
  for _, ask in ipairs({ findings, departures, lengths, arithmetic, inputs, siblings, repair }) do
    for _, suspect in ipairs(ask(case, suspects)) do
      suspect.basis = suspect.basis or ask
      table.insert(suspects, suspect)
    end
  end
  local shortfall = case.slice.cut and ("The slice was cut short at %d values."):format(case.slice.size) or nil
  return rank(suspects), shortfall
end

---Finds the causes of the first element in which a bad run's outputs differ from a good run's. Both must have ended.
---@param bad table
---@param good table
---@param options { rtol: number?, atol: number?, has_race: boolean? }
---@return Cause[]? causes, string? shortfall There are no causes to seek if no output differs.
function causes.of_difference(bad, good, options)
  local good_outputs = {}
  for _, output in ipairs(good:outputs()) do good_outputs[output.name] = output end
  for _, output in ipairs(bad:outputs()) do
    local twin = good_outputs[output.name]
    local expected = twin and ks.json(twin.shape) == ks.json(output.shape) and twin:read()
    local result = expected and ks.compare(output, expected, { rtol = options.rtol, atol = options.atol, list = 2 })
    if result and result.first then
      local writers = output:writers()
      return causes.find({
        dbg = bad, what = output, index = result.first, expected = expected:get(result.first), all_expected = expected,
        mismatches = result.mismatches, other_index = result.indices[2], rtol = options.rtol, atol = options.atol,
        neighbour = writers:get(result.first) < 0 and report.neighbour(writers, result.first) or nil,
        good = { dbg = good, buffer = twin }, has_race = options.has_race,
      })
    end
  end
end

return causes
