-- Does something that is wrong on its face lie on the slice: a finding, or a store that overtook a transfer?

local Case = require("kscript.causes.case")
local report = require("kscript.hunts.report")

---After one of these, the result depends on timing.
local RACES = { race = true, ["dma-race"] = true, ["dma-pending"] = true }

---Returns whether a transfer on the slice takes data that was stored after it started.
---@param case Case
---@return boolean
local function has_late_data(case)
  for _, site in ipairs(case.sites) do
    for _, address in ipairs(site.operation == "ecall" and site.feeders or {}) do
      if case.site_at[address].latest > site.latest then return true end
    end
  end
  return false
end

---@param case Case
---@return Suspect?
local function overtaken_transfer(case)
  if case.neighbour or not has_late_data(case) then return nil end
  local steps = case.dbg:origin(case.what, case.index)
  for index, transfer in ipairs(steps) do
    local store = steps[index + 1]
    if transfer.kind == "dma" and store and store.kind == "store" and store.time > transfer.time then
      case.has_race = true
      local site = { file = store.file, line = store.line, func = store.func, instruction = store.instruction }
      site.source = report.source(case.dbg, store.file, store.line)
      return {
        site = site, kind = "dma-race", score = 95, core = store.core, time = store.time,
        message = ("`%s` is overwritten here while the transfer of line %s, which reads it, is in flight: "
          .. "wait for that transfer first"):format(store.name, transfer.line or "?"),
      }
    end
  end
end

---@param case Case
---@return Suspect[]
return function(case)
  local used = {}
  for _, site in ipairs(case.sites) do
    local key = Case.line_key(site)
    if site.line and site.uses > 0 and (site.data or not used[key]) then used[key] = site end
  end
  local suspects = { overtaken_transfer(case) }
  local is_checked, findings = pcall(case.dbg.findings, case.dbg)
  for _, finding in ipairs(is_checked and findings or {}) do
    local site = used[Case.line_key(finding)] or finding.other and used[Case.line_key(finding.other)]
    case.has_race = case.has_race or RACES[finding.kind]
    if site and finding.kind ~= "unwritten" then
      local place = used[Case.line_key(finding)] or { file = finding.file, line = finding.line, func = finding.func }
      table.insert(suspects, {
        site = place, kind = finding.kind, message = finding.message, core = finding.core, time = finding.time,
        -- An overrun or a NaN is often only a symptom, so a change that cures ranks above it.
        score = (RACES[finding.kind] or finding.kind == "uninitialized") and 90 or 55,
      })
    end
  end
  return suspects
end
