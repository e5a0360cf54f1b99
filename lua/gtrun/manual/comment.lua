-- Reads one block of `---` lines: LuaLS's tags, and the Markdown around them.
--
-- One convention is added to LuaLS's, for what a parameter list cannot say: optional arguments in
-- front, functions in C, and names that a loop defines. The text may start with usages, in code spans:
--
--   ---`image.load(name [, depth]): torch.Tensor`, `loadPNG` Reads an image.
--
-- A usage may leave out its name or its result, and a bare name after one is called in the same way.
-- `@private`, `@protected` and `@package` keep a name out of the reference. So does `@nodoc`, for one
-- that other files use; among a class's fields, it hides all that follow.

local ipairs, concat = ipairs, table.concat

local comment = {}

---A parameter, a result or a field.
---@class gtrun.manual.Item
---@field name string
---@field type string
---@field text string
---@field optional? boolean
---@field hidden? boolean

---@class gtrun.manual.Usage
---@field name string as it was written, which may be partial or empty
---@field arguments string without the brackets
---@field result? string a type

---@class gtrun.manual.Comment
---@field text string
---@field params gtrun.manual.Item[]
---@field returns gtrun.manual.Item[]
---@field fields gtrun.manual.Item[]
---@field aliases gtrun.manual.Item[]
---@field verbatim string[] tags that only the editor needs
---@field class? string
---@field parents? string[]
---@field type? string
---@field hidden? boolean

local NESTING = { ["("] = 1, ["{"] = 1, ["<"] = 1, ["["] = 1 }
NESTING[")"], NESTING["}"], NESTING[">"], NESTING["]"] = -1, -1, -1, -1
local LISTS = { param = "params", ["return"] = "returns", field = "fields", alias = "aliases" }
local HIDDEN = { private = true, protected = true, package = true, nodoc = true }

---A type ends at the first space outside brackets that does not follow a comma or a colon.
---@param line string
---@return string type
---@return string rest
function comment.splitType(line)
  local depth = 0
  for at, character in line:gmatch("()([][(){}<> ])") do
    depth = depth + (NESTING[character] or 0)
    if character == " " and depth == 0 and not line:find("^[,:]", at - 1) then
      return line:sub(1, at - 1), line:sub(at + 1)
    end
  end
  return line, ""
end

---@param text string
---@return gtrun.manual.Usage[] usages
---@return string text after them
function comment.splitUsages(text)
  local usages, rest = {}, text
  while true do
    local span, separator, after = rest:match("^`([^`]+)`(,?)%s*(.*)$")
    local name, arguments, result = (span or ""):match("^([%w_.:]*)(%b())(.*)$")
    local last = usages[#usages]
    if name and (result == "" or result:find("^: ")) then
      result = result:match("^: (.*)")
      usages[#usages + 1] =
        { name = name, arguments = arguments:sub(2, -2):gsub("%s+", " "), result = result }
    elseif last and span and span:find("^[%w_]+$") then
      usages[#usages + 1] = { name = span, arguments = last.arguments, result = last.result }
    else
      return {}, text
    end
    if separator == "" then -- a sentence that only starts with a call goes on in lower case
      return after:find("^%l") and {} or usages, after:find("^%l") and text or after
    end
    rest = after
  end
end

---@param line string after `@param` or `@field`
---@return gtrun.manual.Item
local function readNamed(line)
  local scope, scoped = line:match("^(%l+) (%S+ .*)$")
  local hidden = HIDDEN[scope]
  local name, rest = comment.splitType(hidden and scoped or line)
  local kind, text = comment.splitType(rest)
  local optional = name:sub(-1) == "?"
  name = optional and name:sub(1, -2) or name
  return { name = name, type = kind, text = text, optional = optional, hidden = hidden }
end

---@param line string after `@return`
---@return gtrun.manual.Item
local function readResult(line)
  local kind, rest = comment.splitType(line)
  local name, text = rest:match("^(%S*) ?(.*)$")
  return { name = name, type = kind, text = text }
end

---Text after a tag continues it, unless it starts a sentence above a field or an alias that has no
---description of its own.
---@param lines string[] without their dashes
---@return gtrun.manual.Comment
function comment.read(lines)
  local read = { params = {}, returns = {}, fields = {}, aliases = {}, verbatim = {} }
  local loose, last, hiding = {}, nil, nil
  ---@param described? gtrun.manual.Item the field or alias that follows the loose text
  local function placeLoose(described)
    local text = concat(loose, "\n")
    if described and described.text == "" and not (last and text:find("^%l")) then
      described.text = text
    elseif last then
      last.text = (last.text .. " " .. text):match("^ ?(.-) ?$")
    else
      read.text = read.text or text
    end
    loose = {}
  end
  for _, line in ipairs(lines) do
    local tag, rest = line:match("^@(%a+) ?(.*)$")
    if not tag then
      loose[#loose + 1] = line
    elseif LISTS[tag] then
      local item = tag == "return" and readResult(rest) or readNamed(rest)
      placeLoose((tag == "field" or tag == "alias") and item or nil)
      item.hidden = item.hidden or hiding
      table.insert(read[LISTS[tag]], item)
      last = item
    elseif tag == "class" then
      placeLoose()
      read.class, read.parents = rest:match("^[%w_.]+"), {}
      for parent in (rest:match(":(.*)") or ""):gmatch("[%w_.]+") do
        table.insert(read.parents, parent)
      end
    elseif tag == "type" then
      local text
      read.type, text = comment.splitType(rest)
      loose[#loose + 1] = text ~= "" and text or nil
    elseif tag == "generic" or tag == "operator" then
      table.insert(read.verbatim, line)
    elseif HIDDEN[tag] and read.class then
      hiding = true
    elseif HIDDEN[tag] then
      read.hidden = true
    end
  end
  placeLoose()
  read.text = read.text or ""
  return read
end

return comment
