{ Exceptions, hardware faults, files, threads and a DLL. }
program work;
{$mode objfpc}{$H+}
uses SysUtils, Classes, Windows;

type
  TCounter = class(TThread)
    Total: Int64;
    procedure Execute; override;
  end;

procedure TCounter.Execute;
var
  I: Integer;
begin
  for I := 1 to 1000 do
    try
      raise Exception.Create(IntToStr(I));
    except
      on E: Exception do Inc(Total, StrToInt(E.Message));
    end;
end;

var
  Zero: Integer = 0;
  Nowhere: PInteger = nil;
  Tiny: Double = 0;

procedure Fail(Kind: Integer);
var
  Missing: Text;
begin
  try
    case Kind of
      0: raise Exception.Create('plain');
      1: Nowhere^ := 1;
      2: writeln(7 div Zero);
      3: writeln(1 / Tiny);
      4: begin Assign(Missing, 'no such file'); Reset(Missing) end;
      5: try Abort finally raise ERangeError.Create('from finally') end;
      6: try Abort except raise end;
    end;
  finally
    write('finally; ');
  end;
end;

procedure UseFiles;
var
  Lines: TStringList;
  Found: TSearchRec;
begin
  Lines := TStringList.Create;
  Lines.CommaText := 'pear,Apple,fig,apple';
  Lines.Sort;
  writeln(CreateDir('Sub Folder'));
  Lines.SaveToFile('sub folder\List.txt');
  Lines.LoadFromFile('SUB FOLDER/list.TXT');
  writeln(LowerCase(Lines.CommaText), ' ', RenameFile('Sub Folder\List.txt', 'Sub Folder\Other.txt'));
  if FindFirst('Sub Folder\*.txt', faAnyFile, Found) = 0 then writeln(Found.Name, ' ', Found.Size);
  SysUtils.FindClose(Found);
  writeln(RemoveDir('Sub Folder'), SysUtils.DeleteFile('Sub Folder\Other.txt'), RemoveDir('Sub Folder'));
  writeln(FormatDateTime('mmmm d, yyyy', EncodeDate(2001, 2, 3)), ' ', FloatToStr(1.5));
  Lines.Free;
end;

procedure UseLibrary;
type
  TTriple = function(Value: Integer): Integer; stdcall;
var
  Plugin: HMODULE;
  Tripled: Integer;
begin
  Flush(Output);
  Plugin := LoadLibrary('PLUGIN');
  Tripled := TTriple(GetProcAddress(Plugin, 'Triple'))(14);
  FreeLibrary(Plugin);
  writeln(Tripled, ' ', GetModuleHandle('plugin.dll'));
end;

var
  I: Integer;
  Counters: array[0..3] of TCounter;
begin
  for I := 0 to 6 do
    try
      Fail(I);
    except
      on E: Exception do writeln(E.ClassName);
    end;
  UseFiles;
  for I := 0 to 3 do Counters[I] := TCounter.Create(False);
  for I := 0 to 3 do
  begin
    Counters[I].WaitFor;
    writeln(Counters[I].Total);
    Counters[I].Free;
  end;
  UseLibrary;
end.
