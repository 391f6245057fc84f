# A task library for Icarus Verilog. `srcdir` is the folder of the file that uses a task.
package:
  name: hdl

  with:
    sources:
      type: list
      value: ['"${{ srcdir }}"/*.v']
    compile:
      type: str
      value: iverilog -g2012 -Wall -o sim.vvp ${{ sources }}

  tasks:
    - name: Compile
      desc: Compile the sources to sim.vvp in the task's run directory
      run: ${{ compile }}

    - name: Simulate
      desc: Run a compiled image or, given none, compile the sources first
      with:
        image: {type: path, value: ""}
        plusargs: {type: list, value: []}
      run: |
        set -eo pipefail
        image="${{ image }}"
        if [ -z "$image" ]; then
          ${{ compile }}
          image=sim.vvp
        fi
        vvp -n "$image" ${{ plusargs }} | tee sim.log
