-- The environment in which LuaRocks, CMake and make build Torch7's packages for gtrun.

local compiler = require("gtrun.extend.compiler")
local locations = require("gtrun.core").locations
local paths = require("paths")
local rocks = require("gtrun.launcher.rocks")

local toolchain = {}

---Laid out as Torch7's installation was; see src/th/th.cmake.
toolchain.prefix = paths.dirname(locations.modules) .. "/torch"

toolchain.includes = {}
for i, folder in ipairs({ "", "/TH", "/THC" }) do
  toolchain.includes[i] = toolchain.prefix .. "/include" .. folder
end

---The rocks that gtrun is, or needs the system to have. They cannot be installed.
toolchain.OWN_ROCKS = [[
  argcheck cudnn cunn cutorch dok env gnuplot graph image luabitop luaffi luajit nn nngraph optim
  paths sys threads torch trepl xlua
]]

---Rocks that others may depend on without getting a second copy, but that can be installed. Not
---nnx and torchnet, of which gtrun has only a part.
toolchain.REPLACEABLE_ROCKS = [[
  class csvigo display graphicsmagick hdf5 iterm loadcaffe lua-cjson luafilesystem luautf8 optnet
  penlight tds
]]

---@return string? folder of the headers of the Lua that gtrun was built with, or of the system's
function toolchain.luaHeaders()
  if not paths.filep(locations.luaInclude .. "/lauxlib.h") then
    local _, flags = compiler.execute("pkg-config", { "--cflags-only-I", "lua5.4" })
    return flags:match("^%-I(%S+)")
  end
  return locations.luaInclude
end

---@return string? folder of a CUDA toolkit that has nvcc
local function cudaToolkit()
  local places = { os.getenv("CUDA_HOME") or "", os.getenv("CUDA_PATH") or "" }
  for folder in (os.getenv("PATH") or ""):gmatch("([^:]+)/bin/?%f[:\0]") do
    places[#places + 1] = folder
  end
  places[#places + 1] = "/usr/local/cuda"
  for _, folder in ipairs(places) do
    local isOurs = paths.filep(folder .. "/etc/luarocks.lua")
    if folder ~= "" and not isOurs and paths.filep(folder .. "/bin/nvcc") then
      return folder
    end
  end
end

---@param variable string a list of folders
---@param folders string[]
---@return string[] setting with those of them that it lacks in front
local function extended(variable, folders)
  local value, list = os.getenv(variable) or "", {}
  for _, folder in ipairs(folders) do
    list[#list + 1] = not (":" .. value .. ":"):find(":" .. folder .. ":", 1, true) and folder
      or nil
  end
  list[#list + 1] = value ~= "" and value or nil
  return { variable, table.concat(list, ":") }
end

---@param except? string a rock that is not to count as provided
---@return string[][] settings each the name of a variable and its value
function toolchain.environment(except)
  local prefix, lua, cuda =
    toolchain.prefix, toolchain.luaHeaders() or "/usr/include", cudaToolkit()
  local provided = {}
  for name in (toolchain.OWN_ROCKS .. toolchain.REPLACEABLE_ROCKS):gmatch("%S+") do
    provided[#provided + 1] = name ~= except and name or nil
  end
  local library = locations.library
  local isBuildFolder = paths.filep(library .. "/gtrun.pc")
  local settings = {
    { "LUAROCKS_CONFIG", prefix .. "/etc/luarocks.lua" },
    { "GTRUN_TORCH", prefix }, -- that file reads these four
    { "GTRUN_ROCKS", rocks.tree },
    { "GTRUN_LUA_INCLUDE", lua },
    { "GTRUN_PROVIDED", table.concat(provided, " ") },
    { "CMAKE_POLICY_VERSION_MINIMUM", "3.5" }, -- CMake 4 refuses older projects without it
    extended("CMAKE_PREFIX_PATH", { prefix }),
    extended("PKG_CONFIG_PATH", { isBuildFolder and library or library .. "/pkgconfig" }),
    extended("CPATH", { lua, table.unpack(toolchain.includes) }),
    extended("LIBRARY_PATH", { prefix .. "/lib" }),
    extended("PATH", { prefix .. "/bin", rocks.tree .. "/bin" }),
  }
  local function add(variable, value)
    settings[#settings + 1] = { variable, value }
  end
  if cuda then -- FindCUDA reads both
    add("CUDA_BIN_PATH", cuda)
    add("CUDA_NVCC_EXECUTABLE", prefix .. "/bin/nvcc")
  end
  -- Hosts have turned off git://, which most old rockspecs name. This adds to the user's settings.
  local count = math.tointeger(tonumber(os.getenv("GIT_CONFIG_COUNT"))) or 0
  if os.getenv("GIT_CONFIG_VALUE_" .. count - 1) ~= "git://" then
    add("GIT_CONFIG_KEY_" .. count, "url.https://.insteadOf")
    add("GIT_CONFIG_VALUE_" .. count, "git://")
    add("GIT_CONFIG_COUNT", tostring(count + 1))
  end
  return settings
end

return toolchain
