-- `gtrun install`: has LuaRocks build Torch7's packages into the tree that the launcher searches.

local paths = require("paths")
local quote = require("gtrun.extend.compiler").quote
local rocks = require("gtrun.launcher.rocks")
local rockspecs = require("gtrun.command.rockspecs")
local toolchain = require("gtrun.command.toolchain")

local USAGE = [[
usage: gtrun install FOLDER | ROCKSPEC | GIT-URL | NAME [VERSION] ... [options for LuaRocks]

Builds each in turn, with the rocks that it depends on, into
  %s
where `require` finds it. A git URL may end in #BRANCH or #TAG. Options such as --only-server=URL,
--deps-mode=none and NAME=VALUE go to LuaRocks.
]]

local NO_ROCKSPEC = "%s has no rockspec. Its scripts run as they are; before you use its Makefile or "
  .. 'CMakeLists.txt, run: eval "$(gtrun env)"'

---Lets a rock that asks for Lua 5.1 be built, since the launcher gives it what it means by that.
local ANY_LUA = [[

for i = 1, #(dependencies or {}) do
  dependencies[i] = dependencies[i]:gsub("^lua%s*[<>=~].*", "lua")
end
]]

---Torch7's packages ask for any recent version of these, and break with those that came later.
local PINNED = { moses = "1.6.1" }

---Old instructions say to install these by name, which would replace what works by what cannot.
local KEPT = { hdf5 = true, tds = true }

---@param message string
---@param ... any
local function fail(message, ...)
  error({ plain = "install: " .. message:format(...) })
end

---Runs a program in the toolchain's environment, with the user's terminal.
---@param folder string
---@param words string[]
---@param except? string see toolchain.environment
---@return boolean succeeded
local function run(folder, words, except)
  local line = { "cd", quote(folder), "&& env -u LUAROCKS_CONFIG_5_1 -u LUAROCKS_CONFIG_5_4" }
  for _, setting in ipairs(toolchain.environment(except)) do
    line[#line + 1] = quote(setting[1] .. "=" .. setting[2])
  end
  for _, word in ipairs(words) do
    line[#line + 1] = quote(word)
  end
  io.stdout:flush()
  return os.execute(table.concat(line, " ")) == true
end

---@return table scratch whose `path` is a new folder, until it is closed
local function scratchFolder()
  local path = os.tmpname()
  assert(os.remove(path) and paths.mkdir(path))
  return setmetatable({ path = path }, {
    __close = function()
      run("/", { "rm", "-rf", path })
    end,
  })
end

---@param folder string
---@param name string of the rock
---@param words string[]
---@param options string[]
local function luarocks(folder, name, words, options)
  if (" " .. toolchain.OWN_ROCKS):gsub("%s", " "):find(" " .. name .. " ", 1, true) then
    io.write(name, " is part of gtrun, and needs no installing\n")
    return
  end
  table.move(options, 1, #options, #words + 1, words)
  if not run(folder, { "luarocks", table.unpack(words) }, name) then
    fail("%s was not installed; LuaRocks says why above", name)
  end
end

---Builds in a copy, which leaves the checkout clean and passes over what Torch7 once built in it.
---@param rock gt.install.Rock
---@param options string[]
local function make(rock, options)
  local scratch <close> = scratchFolder()
  local copy = scratch.path .. "/" .. paths.basename(rock.root)
  if not run("/", { "cp", "-RT", "--reflink=auto", rock.root .. "/.", copy }) then
    fail("cannot copy %s to %s", rock.root, copy)
  end
  for _, folder in ipairs({ "/build", "/build.luarocks" }) do
    if paths.filep(copy .. folder .. "/CMakeCache.txt") then
      run("/", { "rm", "-rf", copy .. folder })
    end
  end
  -- LuaRocks wants the file's name to be the package's and its version.
  local file = ("%s/%s-%s.rockspec"):format(scratch.path, rock.name, rock.version)
  local original <close> = assert(io.open(rock.file))
  assert(assert(io.open(file, "w")):write(original:read("a"), ANY_LUA)):close()
  luarocks(copy, rock.name, { "make", file }, options)
end

---@param folder string
---@param shown string its name in messages
---@param options string[]
local function installFolder(folder, shown, options)
  local found, problem = rockspecs.within(folder)
  if #found == 0 then
    fail("%s", problem or NO_ROCKSPEC:format(shown))
  end
  for _, rock in ipairs(found) do
    make(rock, options)
  end
end

---@param url string
---@param options string[]
local function installRepository(url, options)
  local address, branch = url:gsub("^git%+", ""):match("^([^#]*)#?(.*)$")
  local scratch <close> = scratchFolder()
  local folder = scratch.path .. "/" .. paths.basename(address, ".git")
  local words = { "git", "-c", "advice.detachedHead=false", "clone", "--quiet", "--recursive" }
  words[#words + 1] = branch ~= "" and "--branch=" .. branch or nil
  table.move({ "--", address, folder }, 1, 3, #words + 1, words)
  if not run(".", words) then
    fail("cannot clone %s", url)
  end
  installFolder(folder, url, options)
end

---@param target string
---@param version? string
---@param options string[]
local function install(target, version, options)
  local isUrl = target:find("^[%a+]+://") or target:find("^[%w_.-]+@[%w.-]+:")
  local isFile = target:find("%.rockspec$") or target:find("%.rock$")
  if paths.dirp(target) and not version then
    installFolder(target, target, options)
  elseif isUrl and not isFile then
    installRepository(target, options)
  elseif not isUrl and target:find("%.rockspec$") then
    local rock, problem = rockspecs.read(target)
    if not rock then
      fail("%s", problem)
    elseif rock.root then
      make(rock, options)
    else
      luarocks(".", rock.name, { "install", target }, options)
    end
  elseif KEPT[target] then
    io.write(target, " is part of gtrun. The rock of that name needs LuaJIT, and would hide it\n")
  elseif isFile or not target:find("/") then
    local name = isFile and paths.basename(target):match("^(.*)%-[^-]+%-%d+%.") or target
    luarocks(".", name:lower(), { "install", target, version }, options)
  else
    fail("there is no folder %s", target)
  end
end

---@param name string
---@return string? version that the tree has
local function installedVersion(name)
  local folder = rocks.tree .. "/lib/luarocks/rocks-5.4/" .. name
  return paths.dirp(folder) and paths.iterdirs(folder)() or nil
end

---Installs a target, and takes back to its pinned version any rock that this has brought along.
---@param target string
---@param version? string
---@param options string[]
local function installPinning(target, version, options)
  local watched = {}
  for name, pinned in pairs(PINNED) do
    local isWanted = target:lower():find(name, 1, true)
    watched[name] = not (isWanted or installedVersion(name)) and pinned or nil
  end
  install(target, version, options)
  for name, pinned in pairs(watched) do
    if installedVersion(name) and not installedVersion(name):find(pinned, 1, true) then
      luarocks(".", name, { "install", name, pinned }, options)
    end
  end
end

---@param words string[] those after "install"
---@return integer status
local function main(words)
  local targets, versions, options = {}, {}, {}
  for _, word in ipairs(words) do
    if word == "--help" or word == "-h" then
      io.write(USAGE:format(rocks.tree))
      return 0
    elseif word:find("^%-") or word:find("^[%u%d_]+=") then
      options[#options + 1] = word
    elseif #targets > 0 and word:find("^%d[%d.-]*$") then
      versions[#targets] = word
    else
      targets[#targets + 1] = word
    end
  end
  if #targets == 0 then
    io.stderr:write(USAGE:format(rocks.tree))
    return 2
  elseif not paths.findprogram("luarocks") then
    fail("LuaRocks was not found (on Debian and Ubuntu: apt install luarocks cmake git)")
  elseif not paths.mkdir(rocks.tree) then
    fail("cannot make the folder %s; set GTRUN_ROCKS to another", rocks.tree)
  end
  for i, target in ipairs(targets) do
    installPinning(target, versions[i], options)
  end
  return 0
end

return { main = main }
