-- Finds the rockspecs of a checkout, and the folder that each is meant to be built from.

local paths = require("paths")

local rockspecs = {}

---@class gt.install.Rock
---@field file string
---@field name string
---@field version string
---@field root? string where its sources are; nil if they are not around it

---@param spec table a rockspec's fields
---@return string[] files of which the sources have at least one, from their root
local function landmarks(spec)
  local build = type(spec.build) == "table" and spec.build or {}
  local _, module = next(build.modules or build.install and build.install.lua or {})
  if type(module) == "table" then
    module = module[1] or module.sources
    module = type(module) == "table" and module[1] or module
  end
  return module and { module } or { "CMakeLists.txt", "Makefile", "meson.build", "configure" }
end

---@param file string
---@return gt.install.Rock? rock
---@return string? problem
function rockspecs.read(file)
  local spec = {}
  local chunk, problem = loadfile(file, "t", spec)
  if chunk then
    problem = select(2, pcall(chunk))
  end
  if type(spec.package) ~= "string" or not tostring(spec.version):find("^[%w.]+%-%d+$") then
    return nil, problem or file .. " names no package and version"
  end
  local rock = { file = paths.concat(file), name = spec.package:lower(), version = spec.version }
  local folder = rock.file
  for _ = 1, 3 do -- as in rocks/name.rockspec, or LuaAPI/rocks/name.rockspec
    folder = paths.dirname(folder)
    for _, landmark in ipairs(landmarks(spec)) do
      rock.root = rock.root or paths.filep(folder .. "/" .. landmark) and folder or nil
    end
  end
  return rock
end

---@param version string
---@return string key that sorts as versions do, with the checkout's own ("scm-1") last
local function rank(version)
  return (version:gsub("%d+", function(digits)
    return ("%012d"):format(tonumber(digits))
  end))
end

---The newest rockspec of each package, among those nearest to the top of a folder.
---@param top string
---@return gt.install.Rock[] rocks by name
---@return string? problem with a rockspec that was passed over
function rockspecs.within(top)
  local newest, level, problem = {}, { top }, nil
  for _ = 1, 4 do
    local below = {}
    for _, folder in ipairs(level) do
      for entry in paths.files(folder, "^[^.]") do
        local path = folder .. "/" .. entry
        if entry:find("%.rockspec$") then
          local rock, fault = rockspecs.read(path)
          local rival = rock and newest[rock.name]
          problem = problem or fault
          if rock and not (rival and rank(rival.version) >= rank(rock.version)) then
            newest[rock.name] = rock
          end
        elseif paths.dirp(path) then
          below[#below + 1] = path
        end
      end
    end
    level = next(newest) and {} or below
  end
  local rocks = {}
  for _, rock in pairs(newest) do
    rocks[#rocks + 1] = rock
    if not (rock.root and #rock.root >= #paths.concat(top)) then
      rock.root = paths.concat(top)
    end
  end
  table.sort(rocks, function(a, b)
    return a.name < b.name
  end)
  return rocks, problem
end

return rockspecs
