-- Lays out the dashboard's modules for a terminal or a file. It escapes their text, which cannot control the terminal.

local common = require("kscript.console.common")
local native = require("kscript.native")

---@alias DashboardPiece string|{ text: string, look: "changed"|"current"|"faint"|"title"? }
---@alias DashboardLine DashboardPiece|DashboardPiece[]

---@class DashboardView
---@field width integer The number of columns that a line may use.
---@field style table The module's settings.
---@field watches string[]
---@field mark fun(key: string, text: string): DashboardPiece Marks the text if it differs from the last stop's.

---@class Screen The rows of one drawing, for one output.
---@field output string
---@field width integer
---@field is_terminal boolean
---@field has_colour boolean
---@field rows string[]
local Screen = {}
Screen.__index = Screen

local draw = {}

---These are the terminal's colour codes for each `look` that a piece may have.
local LOOKS = { changed = "1;33", current = "1;32", faint = "2", title = "1;36" }
local DEFAULT_WIDTH, NARROWEST = 80, 8
local HOME_AND_CLEAR = "\27[H\27[2J"

---Makes an empty screen for an output.
---@param output string A path, or "" for the console's own output.
---@param style table
---@return Screen
function draw.screen(output, style)
  -- This is nil if the output is not a terminal, and 0 if the terminal does not know its size.
  local columns = native.columns(output)
  local width = DEFAULT_WIDTH
  if style.width > 0 then
    width = style.width
  elseif columns and columns > 0 then
    width = columns
  end
  return setmetatable({
    output = output,
    width = math.max(width, NARROWEST),
    is_terminal = columns ~= nil,
    has_colour = columns ~= nil and style.colour and (os.getenv("NO_COLOR") or "") == "",
    rows = {},
  }, Screen)
end

---Turns any line that a module returns into a list of pieces with printable text.
---@param line any
---@return { text: string, look: string? }[]
local function pieces(line)
  local is_list = type(line) == "table" and rawget(line, 1)
  local all = {}
  for index, piece in ipairs(is_list and line or { line }) do
    local styled_text = type(piece) == "table" and rawget(piece, "text")
    local text = tostring(styled_text or piece):gsub("\t", "    "):gsub("\n", " ")
    all[index] = { text = common.printable(native.lossy(text)), look = styled_text and piece.look or nil }
  end
  return all
end

---Adds one row. A line that is too wide is cut, and ends with an ellipsis.
---@param line DashboardLine
function Screen:row(line)
  local all = pieces(line)
  local whole = ""
  for _, piece in ipairs(all) do whole = whole .. piece.text end
  whole = whole:gsub(" +$", "")
  local is_cut = native.clip(whole, self.width) ~= whole
  local columns_left = is_cut and self.width - 1 or self.width
  local texts = {}
  for _, piece in ipairs(all) do
    local text, used = native.clip(piece.text, columns_left)
    local look = self.has_colour and LOOKS[piece.look]
    texts[#texts + 1] = look and ("\27[%sm%s\27[0m"):format(look, text) or text
    columns_left = text == piece.text and columns_left - used or 0
  end
  self.rows[#self.rows + 1] = table.concat(texts):gsub(" +$", "") .. (is_cut and "…" or "")
end

---Adds a horizontal rule with a title.
---@param title string
function Screen:rule(title)
  local text, used = native.clip(title ~= "" and (" %s "):format(common.printable(title)) or "", self.width - 2)
  local function faint(count) return { text = ("─"):rep(count), look = "faint" } end
  self:row({ faint(2), { text = text, look = "title" }, faint(self.width - 2 - used) })
end

---Adds a module's title and lines, and marks what has changed since the last stop. If the module fails, its error is
---shown in place of its lines.
---@param module DashboardModule
---@param dbg table
---@param seen { before: table?, now: table? }
function Screen:module(module, dbg, seen)
  -- In these two tables, a key that starts with "=" is a marked piece, and one that starts with " " is a whole line.
  local now, before = {}, seen.before
  local has_marks = module.marks ~= false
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
    if is_new then
      for _, piece in ipairs(all) do piece.look = "changed" end
    end
    if has_marks then table.insert(all, 1, { text = is_new and "* " or "  ", look = is_new and "changed" or nil }) end
    if index <= shown then self:row(all) end
  end
  if shown < #lines then self:row({ text = ("  ... %d more"):format(#lines - shown), look = "faint" }) end
  seen.now = now
end

---Writes the screen to its output, with the reason for the stop in the last rule.
---@param stop table?
function Screen:close(stop)
  self:rule(stop and stop.message or "")
  local text = table.concat(self.rows, "\n")
  if self.output == "" then return print(text) end
  local file, why = io.open(self.output, "w")
  if file then
    local _, write_error = file:write(self.is_terminal and HOME_AND_CLEAR .. text or text .. "\n")
    local _, close_error = file:close()
    why = close_error or write_error
  end
  if why then common.fail("cannot write the dashboard: %s", why) end
end

return draw
