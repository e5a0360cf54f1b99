-- Runs gtrun under mpirun on this machine. The module is false if the build or the machine lacks MPI.

local function found()
  local pipe <close> = assert(io.popen("command -v mpirun"))
  return package.searchpath("gtrun.native.mpi", package.cpath) and pipe:read("l")
end

-- Nothing leaves the machine. Open MPI never frees much of what it allocates.
local COMMAND = "unset GTRUN_SPLIT_GPU; ASAN_OPTIONS=detect_leaks=0 OMP_NUM_THREADS=1 %s "
  .. "timeout 200 mpirun --allow-run-as-root --oversubscribe --bind-to none --host localhost "
  .. "--mca plm isolated --mca pml ob1 --mca btl self,vader "
  .. "--mca btl_vader_single_copy_mechanism none -n %d %q %s 2>&1 </dev/null"

-- Takes a shell's worth of arguments for gtrun. Gives all that the job printed, and its exit status.
return found()
    and function(ranks, arguments, environment)
      local pipe = assert(io.popen(COMMAND:format(environment or "", ranks, _G.GTRUN, arguments)))
      local output = pipe:read("a")
      return output, select(3, pipe:close())
    end
  or false
