{ The argument picks the way out, or names a unit that is to raise. }
program life;
{$mode objfpc}
uses Windows, first, second, third;

var
  BeforeOne, BeforeTwo: Pointer;

procedure One; begin writeln('exit proc 1, code ', ExitCode); ExitProc := BeforeOne end;
procedure Two; begin writeln('exit proc 2'); ExitProc := BeforeTwo end;
procedure Added; begin writeln('added') end;

begin
  BeforeOne := ExitProc; ExitProc := @One;
  BeforeTwo := ExitProc; ExitProc := @Two;
  AddExitProc(@Added);
  writeln('main');
  Flush(Output);
  try
    case ParamStr(1) of
      'halt': Halt(3);
      'error': RunError(201);
      'exit': ExitProcess(4);
      'terminate': TerminateProcess(GetCurrentProcess, 5);
    end;
  finally
    writeln('finally');
  end;
end.
