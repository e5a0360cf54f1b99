-- Where `display` and `image.display` put what they would have shown: one file for each window.

local errors = require("gtrun.base.errors")
local paths = require("paths")

local getenv, tostring = os.getenv, tostring

local panes = {}

local count = 0

---@return string id of a window that this Lua state has not used
function panes.newId()
  count = count + 1
  return "window" .. count
end

---Makes the folder if need be.
---@param id string|number
---@param extension string
---@return string file
function panes.file(id, extension)
  local folder = getenv("GTRUN_DISPLAY") or ""
  folder = folder == "" and "display" or folder
  if not paths.mkdir(folder) then
    errors.raise("display: cannot make the folder %s; set GTRUN_DISPLAY to another", folder)
  end
  errors.warnOnce("display", "windows are written as files in %s", paths.concat(folder))
  local name = tostring(id):gsub("[^%w_-]", function(character)
    return ("%%%02X"):format(character:byte())
  end)
  return ("%s/%s.%s"):format(folder, name, extension)
end

return panes
