-- The small text files of a model's folder.

local errors = require("gtrun.base.errors")
local json = require("dkjson")
local open = require("torch.serial.open")
local paths = require("paths")

local text = {}

local OBJECT, ARRAY = { __jsontype = "object" }, { __jsontype = "array" }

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

---@param op string
---@param name string
---@return table object in which a null is nil
function text.readJson(op, name)
  local contents = text.read(op, name)
  local ok, object, stop, problem = pcall(json.decode, contents, 1, nil, OBJECT, ARRAY)
  if not ok or problem or getmetatable(object) ~= OBJECT or contents:find("%S", stop) then
    local why = ok and contents:find("^%s*{") and problem or open.guess(contents:sub(1, 16))
    errors.raise("%s: expected one JSON object in %s; %s", op, name, why)
  end
  return object --[[@as table]]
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
  local order = require("pl.tablex").keys(object)
  table.sort(order)
  text.write(op, name, json.encode(object, { indent = true, keyorder = order }) .. "\n")
end

return text
