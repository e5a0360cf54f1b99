-- Running hosts, compilers and a stock Lua against this build.

local assert = require("luassert")
local support = require("spec.support")

local shell = { build = require("gtrun.core").locations.library }

-- Gives all that a command printed, and its exit status.
function shell.run(command, ...)
  local pipe = io.popen("(" .. command:format(...) .. ") 2>&1 </dev/null")
  local output = pipe:read("a")
  return output, select(3, pipe:close())
end

-- The same for a command that must succeed.
function shell.must(command, ...)
  local output, status = shell.run(command, ...)
  assert.equal(0, status, output)
  return output
end

-- Runs one case of a program in this folder. glibc would count blocks in its cache as still in use.
function shell.case(program, name)
  local path = support.quote(shell.build .. "/hosts/" .. program)
  local command = "GLIBC_TUNABLES=glibc.malloc.tcache_count=0 %s %s %s"
  assert.matches("passed\n$", shell.must(command, path, name, support.onGpu and "gpu" or "host"))
end

-- Runs code in a stock Lua that finds gtrun's packages. A sanitized library needs its run-time to be
-- the first in the process.
function shell.stockLua(code)
  local maps <close> = assert(io.open("/proc/self/maps"))
  local sanitizer = maps:read("a"):match("/%S*/libasan%.so%S*") or ""
  local command = 'eval "$(%s env)"; LD_PRELOAD=%s lua5.4 -e %s'
  return shell.run(command, support.quote(_G.GTRUN), sanitizer, support.quote(code))
end

-- Compiles a host as the manual says to, into `folder`/host.
function shell.compile(source, folder)
  shell.must(
    "export PKG_CONFIG_PATH=%s; cc -Wall -Werror %s -o %s/host $(pkg-config --cflags --libs gtrun-host)",
    support.quote(shell.build),
    support.quote(source),
    folder
  )
end

return shell
