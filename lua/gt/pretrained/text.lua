-- The text files of a model's folder.

local errors = require("gtrun.base.errors")
local json = require("gtrun.base.json")
local open = require("torch.serial.open")
local paths = require("paths")

local text = {}

---@param op string
---@param name string
---@return string contents without a byte-order mark
function text.read(op, name)
  local file <close> = open.toRead(op, name)
  local contents = open.upTo(file, require("lfs").attributes(name, "size") or 0)
  if contents:find("^version https") or not utf8.len(contents) or contents:find("\0", 1, true) then
    errors.raise("%s: expected UTF-8 text in %s; %s", op, name, open.guess(contents:sub(1, 16)))
  end
  return (contents:gsub("^\u{feff}", ""))
end

---@param value table changed in place
---@return table<string, boolean>? dropped the keys of its own that were null
local function dropNulls(value)
  local dropped
  for key, item in next, value do
    if type(item) == "table" then
      dropNulls(item)
    elseif item == json.null and type(key) == "string" then
      dropped = dropped or {}
      value[key], dropped[key] = nil, true
    end
  end
  return dropped
end

---@param op string
---@param name string for messages
---@param contents string
---@param isList? boolean the file holds an array
---@return table object in which a null is nil
---@return table<string, boolean> nulls its own keys that were null
function text.parseJson(op, name, contents, isList)
  local object, problem = json.decode(contents)
  local opens = contents:find(isList and "^%s*%[" or "^%s*{")
  if not (object and opens) then
    local why = opens and problem or open.guess(contents:sub(1, 16))
    errors.raise(
      "%s: expected one JSON %s in %s; %s",
      op,
      isList and "array" or "object",
      name,
      why
    )
  end
  return object, dropNulls(object) or {}
end

---@param op string
---@param name string
---@param isList? boolean
---@return table object
---@return table<string, boolean> nulls
function text.readJson(op, name, isList)
  return text.parseJson(op, name, text.read(op, name), isList)
end

---@param op string
---@param folder string
function text.makeFolder(op, folder)
  local made, problem = paths.mkdir(folder)
  if not made then
    errors.raise("%s: cannot make the folder %s", op, problem)
  end
end

---Makes the folder if need be, and replaces the file all at once.
---@param op string
---@param name string
---@param contents string
function text.write(op, name, contents)
  text.makeFolder(op, paths.dirname(name))
  open.toReplace(op, name, function(file)
    file:writeString(contents)
  end)
end

---@param op string
---@param name string
---@param object table
function text.writeJson(op, name, object)
  text.write(op, name, json.encode(object, { indent = "  " }) .. "\n")
end

return text
