-- `gtrun editor [FOLDER]`: sets a project up for lua-language-server, which most editors use for Lua.

local json = require("gtrun.base.json")
local open = require("torch.serial.open")
local paths = require("paths")

local editor = {}

local LIBRARY = ".gtrun/definitions"

-- By default the server offers only 100 names at once, and nn has more.
local DEFAULTS = { ["runtime.version"] = "Lua 5.4", ["completion.maxSuggestCount"] = 1000 }

local ADDITIONS = {
  ["workspace.library"] = { LIBRARY },
  -- What the launcher provides besides the packages that have definitions.
  ["diagnostics.globals"] = {
    "bit",
    "help",
    "include",
    "lapp",
    "lfs",
    "sys",
    "unpack",
    "xlua",
  },
}

---@param name string
---@param text string
local function write(name, text)
  open.toReplace("editor", name, function(file)
    file:writeString(text)
  end)
end

---A setting is written either as "a.b": value, or as "a": {"b": value}.
---@param settings table
---@param name string
---@return table holder
---@return string key
local function placeOf(settings, name)
  local group, key = name:match("^(.-)%.(.*)$")
  if type(settings[group]) == "table" and settings[group][key] ~= nil then
    return settings[group], key
  end
  return settings, name
end

---Adds ours to a project's settings, and takes nothing away.
---@param settings table
---@return string text
local function merged(settings)
  for name, value in pairs(DEFAULTS) do
    local holder, key = placeOf(settings, name)
    holder[key] = holder[key] or value
  end
  for name, wanted in pairs(ADDITIONS) do
    local holder, key = placeOf(settings, name)
    local list = type(holder[key]) == "table" and holder[key] or { holder[key] }
    for _, value in ipairs(wanted) do
      list[#list + 1] = not require("pl.tablex").find(list, value) and value or nil
    end
    holder[key] = list
  end
  return json.encode(settings, { indent = "  " }) .. "\n"
end

---@param args string[]
---@return integer status
function editor.main(args)
  local folder = args[1] or "."
  if args[2] or not paths.dirp(folder) then
    io.stderr:write("gtrun: editor takes the folder of a project, by default the current one\n")
    return 2
  end
  assert(paths.mkdir(folder .. "/" .. LIBRARY))
  for name, text in pairs(require("gtrun.manual.definitions")()) do
    write(("%s/%s/%s"):format(folder, LIBRARY, name), text)
  end
  -- The server reads the first of these that exists.
  local name = folder .. "/.luarc.json"
  name = not paths.filep(name) and paths.filep(name .. "c") and name .. "c" or name
  local text = paths.filep(name) and assert(require("pl.file").read(name)) or ""
  local settings = text:find("%S") and json.decode((text:gsub("^\u{FEFF}", ""))) or nil
  if text:find("%S") and (type(settings) ~= "table" or settings[1] ~= nil) then
    local message = "gtrun: %s is left as it is, since it holds more than a plain JSON object"
      .. " (comments, perhaps). Add these settings to it:\n%s"
    io.stderr:write(message:format(name, merged({})))
    return 1
  end
  write(name, merged(settings or {}))
  io.write(
    ("Wrote %s and %s/%s. Run this again after upgrading gtrun.\n"):format(name, folder, LIBRARY)
  )
  return 0
end

return editor
