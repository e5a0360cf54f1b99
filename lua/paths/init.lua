-- File names and directories. It loads when a script first names it.

local lfs = require("lfs")
local stock = require("gtrun.base.stock")

local dofile, error, ipairs, pcall, setmetatable = dofile, error, ipairs, pcall, setmetatable
local select, type = select, type
local find, format, gmatch, gsub = string.find, string.format, string.gmatch, string.gsub
local match, sub, concat, sort = string.match, string.sub, table.concat, table.sort
local getenv, remove = os.getenv, os.remove

---@class paths
---@field home? string The user's home directory.
---@field require function Lua's own `require`.
local paths = { home = getenv("HOME"), require = require }

---Raises at the caller of the public function. Numbers pass, as they do for Lua's own functions.
---@param func string
---@param name any
---@return string
local function checkName(func, name)
  if type(name) == "number" then
    return format("%.14g", name)
  elseif type(name) ~= "string" then
    error(format("paths.%s: expected a file name, got %s", func, type(name)), 3)
  end
  return name
end

---Whether there is a file of that name: anything but a directory.
---@param name string
---@return boolean exists
function paths.filep(name)
  local mode = lfs.attributes(checkName("filep", name), "mode")
  return mode ~= nil and mode ~= "directory"
end

---Whether there is a directory of that name.
---@param name string
---@return boolean
function paths.dirp(name)
  return lfs.attributes(checkName("dirp", name), "mode") == "directory"
end

---The last part of a name: "c.png" of "a/b/c.png".
---@param name string
---@param suffix? string an extension to drop, with or without its dot
---@return string last
function paths.basename(name, suffix)
  name = checkName("basename", name)
  local last = match(name, "([^/]+)/*$") or sub(name, 1, 1)
  local ending = suffix and "." .. gsub(suffix, "^%.", "")
  if ending and #last > #ending and sub(last, -#ending) == ending then
    return sub(last, 1, -#ending - 1)
  end
  return last
end

---All but the last part of a name: "a/b" of "a/b/c.png".
---@param name string
---@return string directory "." when the name has none
function paths.dirname(name)
  name = checkName("dirname", name)
  return match(name, "^(.*[^/])/+[^/]+/*$") or match(name, "^/") or "."
end

---A name's extension, without the dot; nil if it has none.
---@param name string
---@return string? extension
function paths.extname(name)
  return match(checkName("extname", name), "%.([^./]*)$")
end

---The working directory.
---@return string
function paths.cwd()
  local directory, problem = lfs.currentdir()
  return directory or error("paths.cwd: " .. problem, 2)
end

---Joins names into an absolute one. Each is taken relative to the one before, starting in the
---working directory.
---@param ... string
---@return string absolute with no "." or ".." left in it
function paths.concat(...)
  local whole
  for i = 1, select("#", ...) do
    local name = checkName("concat", (select(i, ...)))
    whole = find(name, "^/") and name or (whole or paths.cwd()) .. "/" .. name
  end
  local parts = {}
  for part in gmatch(whole or paths.cwd(), "[^/]+") do
    if part == ".." then
      parts[#parts] = nil
    elseif part ~= "." then
      parts[#parts + 1] = part
    end
  end
  return "/" .. concat(parts, "/")
end

---Lists a directory.
---@param directory string
---@return string[]? names sorted, with "." and ".."; nil when the directory cannot be read
function paths.dir(directory)
  local ok, step, state = pcall(lfs.dir, checkName("dir", directory))
  if not ok then
    return nil
  end
  local names = {}
  for name in step, state do
    names[#names + 1] = name
  end
  sort(names)
  return names
end

---For a `for` loop over a directory.
---@param directory string
---@param include? string|fun(name: string): any a pattern or a test that names must pass
---@return fun(): string? iterator over the sorted names, "." and ".." among them
function paths.files(directory, include)
  local names = paths.dir(checkName("files", directory))
  if not names then
    error(format("paths.files: '%s' is not a directory that can be read", directory), 2)
  end
  local index = 0
  return function()
    while index < #names do
      index = index + 1
      local name = names[index]
      if type(include) == "string" then
        if find(name, include) then
          return name
        end
      elseif not include or include(name) then
        return name
      end
    end
  end
end

---For a `for` loop over the names of a directory's subdirectories.
---@param directory string
---@return fun(): string? iterator
function paths.iterdirs(directory)
  return paths.files(directory, function(name)
    return name ~= "." and name ~= ".." and paths.dirp(directory .. "/" .. name)
  end)
end

---For a `for` loop over the names of a directory's files.
---@param directory string
---@return fun(): string? iterator
function paths.iterfiles(directory)
  return paths.files(directory, function(name)
    return paths.filep(directory .. "/" .. name)
  end)
end

---Makes a directory and any that are missing above it.
---@param directory string
---@return boolean? ok true also when it was there already
---@return string? problem
function paths.mkdir(directory)
  directory = checkName("mkdir", directory)
  local parent = paths.dirname(directory)
  if parent ~= directory and not lfs.attributes(parent, "mode") then
    paths.mkdir(parent)
  end
  local ok, problem = lfs.mkdir(directory)
  if ok or paths.dirp(directory) then
    return true
  end
  return nil, directory .. ": " .. problem
end

---Deletes an empty directory. Gives true, or nil and the reason.
---@param directory string must be empty
---@return boolean? ok
---@return string? problem
function paths.rmdir(directory)
  return lfs.rmdir(checkName("rmdir", directory))
end

---Deletes a file, or a directory with all in it. A symbolic link is removed, never followed.
---@param name string
---@param confirm "yes"
---@return boolean? ok
---@return string? problem
function paths.rmall(name, confirm)
  name = gsub(checkName("rmall", name), "([^/])/+$", "%1") -- "link/" would name the link's target
  if confirm ~= "yes" then
    error("paths.rmall: the second argument must be 'yes'", 2)
  end
  if lfs.symlinkattributes(name, "mode") == "directory" then
    for _, entry in ipairs(paths.dir(name) or {}) do
      if entry ~= "." and entry ~= ".." then
        local ok, problem = paths.rmall(name .. "/" .. entry, confirm)
        if not ok then
          return nil, problem
        end
      end
    end
  end
  return remove(name)
end

---The absolute name of the calling file; nil at the prompt.
---@param name? string gives that of this file beside it instead
---@return string? absolute
function paths.thisfile(name)
  local file = stock.callingFile(2)
  if file and name then
    return paths.concat(paths.dirname(file), name)
  end
  return file and paths.concat(file)
end

---Runs a file, taking its name relative to the calling file. A tail call has no calling file, so
---write `return (paths.dofile(name))`.
---@param name string
---@return any ... what the file returns
function paths.dofile(name)
  local file = stock.callingFile(2)
  return dofile(paths.concat(file and paths.dirname(file) or ".", checkName("dofile", name)))
end

local temporaries = setmetatable({}, {
  __gc = function(names)
    for _, name in ipairs(names) do
      remove(name)
    end
  end,
})

---Makes a new, empty file, which is deleted when the script ends, and gives its name.
---@return string name
function paths.tmpname()
  temporaries[#temporaries + 1] = os.tmpname()
  return temporaries[#temporaries]
end

---The directory of the running program.
---@return string? directory
function paths.execdir()
  local program = lfs.symlinkattributes("/proc/self/exe", "target")
  return program and paths.dirname(program)
end

---The absolute name of the first of these programs that is on the PATH; nil if none is.
---@param ... string names of programs
---@return string? absolute
function paths.findprogram(...)
  for i = 1, select("#", ...) do
    local name = checkName("findprogram", (select(i, ...)))
    for directory in gmatch(find(name, "/") and "." or getenv("PATH") or "", "[^:]+") do
      local file = paths.concat(directory, name)
      if paths.filep(file) and find(lfs.attributes(file, "permissions"), "x") then
        return file
      end
    end
  end
  return nil
end

local systemNames

---The names of the system, the host and the processor.
---@return string system such as "Linux"
---@return string host
---@return string processor
function paths.uname()
  if not systemNames then
    local pipe <close> = assert(io.popen("uname -snm"))
    systemNames = pipe:read("a")
  end
  return match(systemNames, "(%S+) (%S+) (%S+)")
end

---Whether the system is Windows.
---@return boolean
function paths.is_win()
  return sub(package.config, 1, 1) == "\\"
end

---Whether the system is macOS.
---@return boolean
function paths.is_mac()
  return paths.dirp("/System/Library/CoreServices")
end

rawset(_G, "paths", paths)
return paths
