local mpirun = require("spec.support.mpirun")
local shell = require("spec.embed.shell")
local support = require("spec.support")

describe("a rank", function()
  if not mpirun then
    return pending("needs MPI")
  end
  local library = os.tmpname()

  local function run(code, environment)
    local start = ("local function call(name) return package.loadlib(%q, name)() end "):format(
      library
    )
    return mpirun(2, "--device host -e " .. support.quote(start .. code), environment)
  end

  setup(function()
    local flags = "-shared -fPIC -Wl,-z,nodelete -Isrc -Isrc/include $(pkg-config --cflags lua5.4)"
    shell.must("mpicc %s spec/dist/owner.c -o %s", flags, library)
  end)

  teardown(function()
    os.remove(library)
  end)

  it("leaves MPI alone once a host that owns it has ended it", function()
    local code = [[
      assert(call("start_mpi"))
      local dist = require("gt").dist
      dist.init()
      local total = torch.ones(1)
      dist.allReduce(total)
      assert(call("end_mpi"))
      sys.sleep(0.3)
      io.write(total[1])
    ]]
    assert.same({ "22", 0 }, { run(code) })
  end)

  it("takes its share of the cores that the job may use", function()
    local status <close> = assert(io.open("/proc/self/status"))
    local first, last = status:read("a"):match("Cpus_allowed_list:%s*(%d+)%-?(%d*)")
    local two = ("env -u OMP_NUM_THREADS taskset -c %d-%d"):format(
      first,
      last == "" and first or first + 1
    )
    assert.same(
      { "11", 0 },
      { run("require('gt').dist.init() io.write(torch.getnumthreads())", two) }
    )
  end)

  it("ends the job at once, with the cause, when NCCL loses a collective", function()
    local output, status = run([[
      if require("gt").dist.init() == 2 then
        require("gtrun.native.mpi").watch(call("failed_progress"))
      end
      sys.sleep(100)
    ]])
    assert.matches("rank 2 of 2 has lost a collective: the cable is out", output)
    assert.equal(1, status)
  end)
end)
