-- Lays the dashboard's modules out for a terminal or a file. No text that they give can drive the terminal.

local common = require("kscript.console.common")
local native = require("kscript.native")

---@alias DashboardPiece string|{ text: string, look: "changed"|"current"|"faint"|"title"? }
---@alias DashboardLine DashboardPiece|DashboardPiece[]

---@class DashboardView
---@field width integer The columns that a line has.
---@field style table The module's settings.
---@field watches string[]
---@field mark fun(key: string, text: string): DashboardPiece Marks the text if it was another at the last stop.

---@class Screen
---@field output string
---@field width integer
---@field is_terminal boolean
---@field has_colour boolean
---@field rows string[]
local Screen = {}
Screen.__index = Screen

local draw = {}

local LOOKS = { changed = "1;33", current = "1;32", faint = "2", title = "1;36" }
local DEFAULT_WIDTH, NARROWEST = 80, 8
local HOME_AND_CLEAR = "\27[H\27[2J"

---@param output string A path, or "" for the console's own.
---@param style table
---@return Screen
function draw.screen(output, style)
  local columns = native.columns(output)
  local width = style.width > 0 and style.width or columns ~= 0 and columns or DEFAULT_WIDTH
  return setmetatable({
    output = output,
    width = math.max(width, NARROWEST),
    is_terminal = columns ~= nil,
    has_colour = columns ~= nil and style.colour and (os.getenv("NO_COLOR") or "") == "",
    rows = {},
  }, Screen)
end

---@param line any
---@return { text: string, look: string? }[]
local function pieces(line)
  local all = {}
  for index, piece in ipairs(type(line) == "table" and rawget(line, 1) and line or { line }) do
    local is_styled = type(piece) == "table" and rawget(piece, "text")
    local text = tostring(is_styled or piece):gsub("\t", "    "):gsub("\n", " ")
    all[index] = { text = common.printable(native.lossy(text)), look = is_styled and piece.look or nil }
  end
  return all
end

---What does not fit is cut off.
---@param line DashboardLine
function Screen:row(line)
  local all, texts, left, whole = pieces(line), {}, self.width, ""
  for _, piece in ipairs(all) do whole = whole .. piece.text end
  whole = whole:gsub(" +$", "")
  local is_cut = native.clip(whole, left) ~= whole
  if is_cut then left = left - 1 end
  for _, piece in ipairs(all) do
    local text, used = native.clip(piece.text, left)
    local look = self.has_colour and LOOKS[piece.look]
    texts[#texts + 1] = look and ("\27[%sm%s\27[0m"):format(look, text) or text
    left = text == piece.text and left - used or 0
  end
  self.rows[#self.rows + 1] = table.concat(texts):gsub(" +$", "") .. (is_cut and "…" or "")
end

---@param title string
function Screen:rule(title)
  local text, used = native.clip(title ~= "" and (" %s "):format(common.printable(title)) or "", self.width - 2)
  local function faint(count) return { text = ("─"):rep(count), look = "faint" } end
  self:row({ faint(2), { text = text, look = "title" }, faint(self.width - 2 - used) })
end

---@param module DashboardModule
---@param dbg table
---@param seen { before: table?, now: table? }
function Screen:module(module, dbg, seen)
  local now, before, has_marks = {}, seen.before, module.marks ~= false
  local view = { width = self.width - (has_marks and 2 or 0), style = module.style, watches = module.watches or {} }
  function view.mark(key, text)
    local has_changed = before and before["=" .. key] and before["=" .. key] ~= text
    now["=" .. key] = text
    return { text = text .. (has_changed and "*" or " "), look = has_changed and "changed" or nil }
  end
  local ok, lines = pcall(module.lines, dbg, view)
  if not ok then lines = { { text = ("(%s)"):format(common.cause(lines)), look = "faint" } } end
  if type(lines) ~= "table" then lines = { lines } end
  self:rule(module.name)
  local height = module.style.height
  local shown = height > 0 and #lines > height and height - 1 or #lines
  for index, line in ipairs(lines) do
    local all, key = pieces(line), " "
    for _, piece in ipairs(all) do key = key .. piece.text end
    local is_new = ok and has_marks and before and not before[key]
    now[key] = true
    for _, piece in ipairs(is_new and all or {}) do piece.look = "changed" end
    if has_marks then table.insert(all, 1, { text = is_new and "* " or "  ", look = is_new and "changed" or nil }) end
    if index <= shown then self:row(all) end
  end
  if shown < #lines then self:row({ text = ("  ... %d more"):format(#lines - shown), look = "faint" }) end
  seen.now = now
end

---Writes it out, with why the program stopped at its foot.
---@param stop table?
function Screen:close(stop)
  self:rule(stop and stop.message or "")
  local text = table.concat(self.rows, "\n")
  if self.output == "" then return print(text) end
  local file, why = io.open(self.output, "w")
  if file then
    why = select(2, file:write(self.is_terminal and HOME_AND_CLEAR or "", text, self.is_terminal and "" or "\n"))
    why = select(2, file:close()) or why
  end
  if why then common.fail("cannot write the dashboard: %s", why) end
end

return draw
