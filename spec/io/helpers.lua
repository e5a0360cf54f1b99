-- Scratch files and fixtures for the specs of files.

local paths = require("paths")
local scratch = require("spec.lua.scratch")

local helpers = { capture = scratch.capture }

local HERE = debug.getinfo(1, "S").source:match("^@(.*)helpers%.lua$")

function helpers.fixture(name)
  return HERE .. name
end

-- Gives each case of the calling block an empty folder. Returns a function for names inside it.
function helpers.folder()
  local busted, root = require("busted"), nil
  busted.before_each(function()
    root = scratch.directory()
  end)
  busted.after_each(function()
    paths.rmall(root, "yes")
  end)
  return function(name)
    return root .. "/" .. name
  end
end

function helpers.read(name)
  local file <close> = assert(io.open(name, "rb"))
  return file:read("a")
end

function helpers.write(name, bytes)
  local file <close> = assert(io.open(name, "wb"))
  assert(file:write(bytes))
  return name
end

function helpers.list(folder)
  local names = {}
  for name in paths.iterfiles(folder) do
    names[#names + 1] = name
  end
  table.sort(names)
  return names
end

-- assert.error_matches for a call, with a plain string to find.
function helpers.refuses(text, func, ...)
  local ok, message = pcall(func, ...)
  local assert = require("luassert")
  assert.is_false(ok, "expected an error with: " .. text)
  assert.matches(text, message, 1, true)
end

return helpers
