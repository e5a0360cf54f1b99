-- Torch7's `xlua` package: a progress bar and small helpers for scripts.

local helpers = require("xlua.helpers")
local lazy = require("gtrun.base.lazy")
local progress = require("xlua.progress")

local error, pairs, pcall, require, tonumber = error, pairs, pcall, require, tonumber
local tostring, type, getenv, tointeger = tostring, type, os.getenv, math.tointeger

---@class xlua
---@field OptionParser fun(usage?: string): xlua.OptionParser
---@field Profiler fun(mode?: string|boolean, verbose?: boolean): xlua.Profiler
local xlua = { progress = progress.show, formatTime = progress.formatTime }

---Lets environment variables of the same names override a table of settings.
---@param settings table<string, any> changed in place
---@return table<string, any> settings
function xlua.envparams(settings)
  for name, default in pairs(settings) do
    local text = getenv(name)
    local number = tonumber(text)
    if text and type(default) == "boolean" and (text == "true" or text == "false") then
      settings[name] = text == "true"
    elseif text then
      settings[name] = number and (tointeger(number) or number) or text
    end
  end
  return settings
end

---@param message string
---@param domain? string who complains
---@param usage? string shown below the message
function xlua.error(message, domain, usage)
  local prefix = domain and "<" .. domain .. "> " or ""
  error(prefix .. tostring(message) .. (usage and "\n" .. usage or ""), 2)
end

---Loads a package that a script can do without.
---@param name string
---@param required? boolean raise an error when it cannot be loaded
---@param message? string
---@return any package false, after a warning, when it cannot be loaded
function xlua.require(name, required, message)
  local ok, result = pcall(require, name)
  if ok then
    return result
  end
  message = message or ("package '" .. name .. "' could not be loaded")
  if required then
    error(message .. "\n" .. tostring(result), 2)
  end
  io.stderr:write("warning: ", message, "\n")
  return false
end

---@param attempt function
---@param recover fun(problem: any)
function xlua.trycatch(attempt, recover)
  local ok, problem = pcall(attempt)
  if not ok then
    recover(problem)
  end
end

---Like xlua.unpack, but stores the arguments in the object's fields.
---@param object table
---@param ... any
function xlua.unpack_class(object, ...)
  for name, value in pairs((require("dok").unpack(...))) do
    if type(name) == "string" and name ~= "usage" then
      object[name] = value
    end
  end
end

xlua.print, xlua.log = helpers.print, helpers.log
xlua.installed, xlua.table2string = helpers.installed, helpers.table2string

lazy.install(xlua, lazy.each("xlua.", "OptionParser Profiler"), function(name)
  return (name == "unpack" or name == "usage") and require("dok")[name] or nil
end)

rawset(string, "split", rawget(string, "split") or require("xlua.split"))
rawset(string, "tosymbol", helpers.tosymbol)
rawset(_G, "xrequire", xlua.require)
rawset(_G, "xerror", xlua.error)
rawset(_G, "xlua", xlua)
return xlua
